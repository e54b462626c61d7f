#include "bindings/native/objects/loans.hpp"

#include <pybind11/numpy.h>

#include <map>
#include <optional>
#include <set>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/objects/instance.hpp"
#include "bindings/native/objects/loan.hpp"
#include "bindings/native/objects/running_calls.hpp"
#include "core/graph/compose.hpp"
#include "core/value/member_graph.hpp"
#include "core/value/places.hpp"
#include "core/value/plain_arrays.hpp"

namespace ironpickle::python {
namespace {

struct LoanEntry {
  std::weak_ptr<MatrixLoan> loan;
  /// While it is apart, so that a write to an array that is then dropped still arrives.
  std::shared_ptr<MatrixLoan> kept{};
  std::vector<py::weakref> arrays{};
};

struct LoanThread {
  bool is_in_cpp = false;
  /// Its innermost call into C++.
  const LoanFrame* call = nullptr;
};
thread_local LoanThread loan_thread;

/// What the arrays of one object share. `kept` is null while a Python half owns the object for
/// them.
struct Anchor {
  /// What that half kept for the object, whose destructor may use it.
  std::vector<Half::Referred> referred;
  std::shared_ptr<void> kept;
};

/// One object that has lent memory. It is stale once its anchor has expired.
struct Account {
  /// This does not own it.
  Object holder;
  std::weak_ptr<void> owners;
  std::weak_ptr<Anchor> anchor;
  /// By the addresses of their matrices.
  std::map<const void*, LoanEntry> loans{};
  bool is_watched = false;
  /// The thread that has taken the object for the call that it is preparing.
  const LoanThread* taker = nullptr;
  /// The running calls that are known to use it.
  std::map<const LoanFrame*, const LoanThread*> calls{};

  /// An argument from C++ may be gone after the call, so its matrices' memory is never given out.
  bool is_unowned() const { return owners.expired(); }
};

struct Ledger {
  std::multimap<const void*, std::shared_ptr<Account>> accounts;
  /// Those that C++ may be able to reach, or that have a loan apart. Calls look at no others.
  std::vector<std::shared_ptr<Account>> watched;
  std::multiset<const void*> changing;
  int frames = 0;
  int threads_in_cpp = 0;
  std::size_t sweep_at = 0;
};
Ledger& ledger = *new Ledger;

/// The deleter of an array's storage, by which it can be told from any other.
struct Claim {
  std::shared_ptr<void> owner;
  /// Null for a matrix that has its elements inside itself.
  const MatrixLoan* loan;
  std::weak_ptr<Account> account;

  void operator()(void* /*nothing*/) { owner.reset(); }
};

template <class Visitor>
void for_each_account(const void* object, Visitor visitor) {
  for (auto [one, last] = ledger.accounts.equal_range(object); one != last; ++one) {
    if (!one->second->anchor.expired()) visitor(one->second);
  }
}

void watch(const std::shared_ptr<Account>& account) {
  if (!std::exchange(account->is_watched, true)) ledger.watched.push_back(account);
}

std::shared_ptr<Account> find_account(const Object& holder) {
  std::shared_ptr<Account> found;
  for_each_account(holder.owner.get(), [&](const std::shared_ptr<Account>& one) {
    if (one->holder.type == holder.type) found = one;
  });
  return found;
}

std::pair<std::shared_ptr<Account>, std::shared_ptr<Anchor>> open_account(const Object& holder) {
  std::shared_ptr<Account> account = find_account(holder);
  std::shared_ptr<Anchor> anchor = account ? account->anchor.lock() : nullptr;
  if (!anchor) {
    if (ledger.accounts.size() >= ledger.sweep_at) {
      std::erase_if(ledger.accounts, [](const auto& one) { return one.second->anchor.expired(); });
      ledger.sweep_at = 2 * ledger.accounts.size() + 8;
    }
    anchor = std::make_shared<Anchor>();
    account = std::make_shared<Account>(Account{holder, holder.owner, anchor});
    account->holder.owner = {std::shared_ptr<void>(), holder.owner.get()};
    ledger.accounts.emplace(holder.owner.get(), account);
  }
  const Half* half = find_half(holder.owner.get(), holder.type);
  const bool has_keeper = half != nullptr && generated_half(half->self) != nullptr &&
                          half->object.owner.use_count() != 0;
  anchor->kept = has_keeper ? nullptr : account->owners.lock();
  return {account, anchor};
}

Object root_of(Half& half) {
  if (half.parent) return root_of(*half_of(half.parent));
  Object object = native_of(half);
  if (half.lent) object.owner = {std::shared_ptr<void>(), object.owner.get()};
  return object;
}

void end_loan(LoanEntry& entry, MatrixLoan& loan) {
  for (const py::weakref& reference : entry.arrays) {
    if (const py::object array = reference(); !array.is_none())
      py::detail::array_proxy(array.ptr())->flags &= ~py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
  }
  loan.anchor = nullptr;
  entry = {};
}

/// What is about to run.
enum class Next : std::uint8_t { read, change, cpp, python };

/// Brings one object's loans up to date, and returns whether calls must go on watching it.
/// `is_safe` says that no other thread is changing it.
bool reconcile(Account& account, const Anchor& anchor, Next next, bool is_safe) {
  const Object& holder = account.holder;
  const Half* half = find_half(holder.owner.get(), holder.type);
  // A call is an owner too.
  const long own = (anchor.kept ? 1 : 0) + (half != nullptr ? half->own_count : 0);
  const bool is_reachable = account.owners.use_count() > own || may_have_weak_owners(*holder.type);
  const bool in_use = account.is_unowned() || ledger.changing.contains(holder.owner.get()) ||
                      ((ledger.frames != 0 || next == Next::cpp) && is_reachable);
  const bool refreshes = next == Next::python && (is_safe || !in_use);
  std::optional<AdaptedPlaces> places;
  const auto find_matrix = [&](const MatrixLoan& loan) {
    if (loan.is_fixed) return loan.matrix();
    if (!places) places = adapted_places(*holder.type->record, holder.owner.get());
    return places->contains({loan.value, loan.record}) ? loan.matrix() : Tensor();
  };
  bool has_loans = false;
  bool is_apart = false;
  for (auto& [address, entry] : account.loans) {
    const std::shared_ptr<MatrixLoan> loan = entry.loan.lock();
    if (!loan) continue;
    if (!loan->is_apart()) {
      if (in_use && (next == Next::cpp || next == Next::change)) (entry.kept = loan)->part();
    } else {
      // Counted first, so that no write can come between the merge and the count.
      const bool has_arrays = loan.use_count() > 2;
      if (refreshes || loan->was_written()) {
        const Tensor matrix = find_matrix(*loan);
        if (matrix.describe() != loan->window().describe()) {
          end_loan(entry, *loan);
          continue;
        }
        loan->merge(matrix, refreshes);
      }
      if (refreshes && !in_use) {
        loan->join();
        entry.kept = nullptr;
      } else if (!has_arrays) {
        entry = {};
      }
    }
    has_loans = true;
    is_apart |= entry.kept != nullptr;
  }
  // pybind11 hands its objects to C++ without telling us.
  const bool is_bound = half != nullptr && generated_half(half->self) == nullptr;
  return is_apart || !account.calls.empty() || (has_loans && (is_reachable || in_use || is_bound));
}

bool is_only_ours(const Account& account) {
  return !account.calls.empty() && std::ranges::all_of(account.calls, [](const auto& call) {
    return call.second == &loan_thread;
  });
}

void reconcile_all(Next next, const void* safe_object = nullptr) {
  if (ledger.watched.empty()) [[likely]]
    return;
  // These go last, as dropping an object may run Python code, which may lend more.
  std::vector<std::shared_ptr<Anchor>> anchors;
  for (const std::shared_ptr<Account>& account : std::vector(ledger.watched)) {
    const std::shared_ptr<Anchor> anchor = anchors.emplace_back(account->anchor.lock());
    const bool is_safe = ledger.threads_in_cpp == 0 || account->holder.owner.get() == safe_object ||
                         is_only_ours(*account);
    std::erase_if(account->loans, [](const auto& one) { return one.second.loan.expired(); });
    if (anchor && reconcile(*account, *anchor, next, is_safe)) continue;
    account->is_watched = false;
    account->taker = nullptr;
  }
  std::erase_if(ledger.watched, [](const auto& account) { return !account->is_watched; });
}

py::object array_on(const Tensor& tensor, Claim claim) {
  const std::span<std::byte> extent = tensor.view().extent;
  return to_array(on_storage(tensor, {extent.data(), extent.size(),
                                      std::shared_ptr<void>(extent.data(), std::move(claim))}));
}

const Claim* claim_of(const std::optional<Tensor>& view) {
  return view ? std::get_deleter<Claim>(view->view().storage->owner) : nullptr;
}

py::object lend(const Lender& lender) {
  const abi::TypeRecord& record = *lender.record;
  const bool is_adapted = record.kind == abi::Kind::adapted;
  const Tensor matrix =
      is_adapted ? borrowed_tensor(record, lender.value) : inline_tensor(record, lender.value);
  if (!matrix || matrix.size() == 0) return {};
  const bool is_fixed =
      has_fixed_place(*lender.holder.type->record, lender.holder.owner.get(), record, lender.value);
  const auto [account, anchor] = open_account(lender.holder);
  if (!account->is_unowned()) {
    const auto offset = reinterpret_cast<std::uintptr_t>(matrix.data()) -
                        reinterpret_cast<std::uintptr_t>(lender.value);
    if (offset < record.size)
      return is_fixed ? array_on(matrix, {anchor, nullptr, account}) : py::object();
    if (!record.conversion->moves_memory || record.construct == nullptr) return {};
  }
  if (!is_adapted) return {};

  LoanEntry& entry = account->loans[lender.value];
  if (entry.kept) reconcile(*account, *anchor, Next::python, true);
  std::shared_ptr<MatrixLoan> loan = entry.loan.lock();
  if (!loan || (!loan->is_apart() && key_of(loan->window()) != key_of(loan->matrix()))) {
    loan = std::make_shared<MatrixLoan>(record, lender.value, is_fixed);
    loan->anchor = anchor;
    entry = {loan};
    if (ledger.frames != 0 || account->is_unowned() ||
        ledger.changing.contains(lender.holder.owner.get())) {
      loan->begin_apart();
      entry.kept = loan;
    }
  }
  watch(account);
  py::object array = array_on(loan->window(), {loan, loan.get(), account});
  py::weakref reference(array);
  if (entry.arrays.size() == entry.arrays.capacity())
    std::erase_if(entry.arrays, [](const py::weakref& one) { return one().is_none(); });
  entry.arrays.push_back(std::move(reference));
  return array;
}

/// For destructors. A loan that could not be brought up to date stays apart, which is safe.
void return_to_python(const void* safe_object = nullptr) noexcept {
  if (ledger.watched.empty()) [[likely]]
    return;
  const py::error_scope pending;
  try {
    reconcile_all(Next::python, safe_object);
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
    PyErr_WriteUnraisable(nullptr);
  }
}

void set_in_cpp(LoanThread& thread, bool now) {
  ledger.threads_in_cpp += int{now} - int{std::exchange(thread.is_in_cpp, now)};
}

}  // namespace

py::object lend_value(Half& half, const abi::TypeRecord& adapted, void* subject) {
  const abi::TypeRecord& form = adapted.parts[0]();
  if (seen_as(form).kind != abi::Kind::tensor || adapted.conversion->property != nullptr) return {};
  if (form.kind == abi::Kind::tensor) return lend({&adapted, subject, root_of(half)});
  if (!adapted.conversion->in_place) return {};
  return lend_value(half, form, LiveForm(adapted, subject).value.get());
}

py::object lend_parameter(Half& layer, const Tensor& parameter) {
  if (!parameter.view().storage->lender) return to_array(parameter);
  Lender lender = *parameter.view().storage->lender;
  if (lender.holder.owner.use_count() == 0) lender.holder = root_of(layer);
  if (py::object array = lend(lender)) return array;
  const Tensor copy = clone_with_layout(parameter);
  copy.view().storage->writable = false;
  copy.view().storage->is_copy = true;
  return to_array(copy);
}

void* lent_matrix(const Tensor& view) {
  const Claim* claim = claim_of(view);
  const MatrixLoan* loan = claim != nullptr ? claim->loan : nullptr;
  return loan != nullptr && loan->anchor && loan->window().data() == view.data() ? loan->value
                                                                                 : nullptr;
}

py::object lender_of(py::handle array) {
  const auto view = py::isinstance<py::array>(array) ? view_of_array(array) : std::nullopt;
  const Claim* claim = claim_of(view);
  if (claim == nullptr || (claim->loan != nullptr && !claim->loan->anchor)) return py::none();
  const std::shared_ptr<Account> account = claim->account.lock();
  if (!account || account->is_unowned()) return py::none();
  Object holder = account->holder;
  holder.owner = account->owners.lock();
  if (holder.extended && find_half(holder.owner.get(), holder.type) == nullptr) return py::none();
  return wrap(holder);
}

void detach_arrays(Half& half, const void* matrix, py::handle assigned) {
  if (ledger.watched.empty()) return;
  const std::shared_ptr<Account> account = find_account(root_of(half));
  if (!account || !account->loans.contains(matrix)) return;
  LoanEntry& entry = account->loans[matrix];
  const std::shared_ptr<MatrixLoan> loan = entry.kept;
  if (!loan) return;
  const auto view = py::isinstance<py::array>(assigned) ? view_of_array(assigned) : std::nullopt;
  if (!view || key_of(*view) != key_of(loan->window())) end_loan(entry, *loan);
}

void end_loans(const Object& holder) noexcept {
  const std::shared_ptr<Account> account = find_account(holder);
  if (!account || !account->is_unowned()) return;
  const py::error_scope pending;
  account->anchor.reset();
  for (auto& [address, entry] : account->loans) {
    if (const std::shared_ptr<MatrixLoan> loan = entry.loan.lock()) end_loan(entry, *loan);
  }
}

void watch_loans(const void* object) {
  if (ledger.accounts.empty()) [[likely]]
    return;
  for_each_account(object, [](const std::shared_ptr<Account>& account) {
    watch(account);
    account->taker = &loan_thread;
  });
}

void leave_to_arrays(const Half& half) {
  for_each_account(half.object.owner.get(), [&](const std::shared_ptr<Account>& account) {
    const std::shared_ptr<Anchor> anchor = account->anchor.lock();
    if (!anchor) return;
    anchor->kept = account->owners.lock();
    anchor->referred.insert(anchor->referred.end(), half.referred.begin(), half.referred.end());
  });
}

void prepare_loans() {
  for (const std::shared_ptr<Account>& account : ledger.watched) {
    if (account->taker == &loan_thread) account->taker = nullptr;
  }
  flush_loans();
}

void recall_loans() { reconcile_all(Next::cpp); }

void flush_loans() { reconcile_all(Next::read); }

LoanFrame::LoanFrame() {
  LoanThread& thread = loan_thread;
  was_in_cpp_ = thread.is_in_cpp;
  outer_ = std::exchange(thread.call, this);
  ++ledger.frames;
  set_in_cpp(thread, true);
  for (const std::shared_ptr<Account>& account : ledger.watched) {
    if (account->taker == &thread) account->calls.emplace(this, &thread);
  }
}

LoanFrame::LoanFrame(const void* object) : object_(object) {
  LoanThread& thread = loan_thread;
  was_in_cpp_ = thread.is_in_cpp;
  outer_ = thread.call;
  ++ledger.frames;
  set_in_cpp(thread, false);
  return_to_python(object);
}

LoanFrame::~LoanFrame() {
  LoanThread& thread = loan_thread;
  const bool returns_to_python = thread.is_in_cpp;
  --ledger.frames;
  set_in_cpp(thread, was_in_cpp_);
  thread.call = outer_;
  if (returns_to_python) return_to_python();
  for (const std::shared_ptr<Account>& account : ledger.watched) {
    account->calls.erase(this);
    if (outer_ != nullptr && account->holder.owner.get() == object_)
      account->calls.emplace(outer_, &thread);
  }
}

LoansRecalled::LoansRecalled(std::span<Half* const> halves) {
  for (Half* half : halves) {
    while (half->parent) half = half_of(half->parent);
    watch_loans(objects_.emplace_back(half->object.owner.get()));
  }
  ledger.changing.insert(objects_.begin(), objects_.end());
  try {
    reconcile_all(Next::change);
  } catch (...) {
    for (const void* object : objects_) ledger.changing.erase(ledger.changing.find(object));
    throw;
  }
}

LoansRecalled::~LoansRecalled() {
  for (const void* object : objects_) ledger.changing.erase(ledger.changing.find(object));
  return_to_python();
}

}  // namespace ironpickle::python
