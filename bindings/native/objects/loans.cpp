#include "bindings/native/objects/loans.hpp"

#include <pybind11/numpy.h>

#include <map>
#include <optional>
#include <set>

#include "bindings/native/interpreter/arrays.hpp"
#include "bindings/native/objects/running_calls.hpp"
#include "core/graph/compose.hpp"
#include "core/system/checksum.hpp"
#include "core/value/member_graph.hpp"
#include "core/value/places.hpp"

namespace ironpickle::python {
namespace {

/// Its arrays own it, so it may be destroyed on any thread.
struct Loan {
  Lender lender;
  bool is_fixed = false;
  /// On the buffer that the arrays have.
  Tensor window{};
  /// Owns the buffer while the loan is apart, and after it has ended.
  Value spare{};
  std::uint64_t checksum = 0;

  bool is_apart() const { return spare.get() != nullptr; }
  std::uint64_t hash() const { return internal::checksum(window.view().extent); }
  Tensor matrix() const { return borrowed_tensor(*lender.record, lender.value); }

  Value copy_of_matrix() const {
    Tensor form = matrix();
    return from_form(*lender.record, &form);
  }

  void part() {
    const Value copy = copy_of_matrix();
    spare = Value::blank(*lender.record);
    lender.record->move_into(spare.get(), lender.value);
    lender.record->move_into(lender.value, copy.get());
    checksum = hash();
  }

  void join() {
    lender.record->move_into(lender.value, spare.get());
    spare = Value();
  }
};

struct LoanEntry {
  std::weak_ptr<Loan> loan;
  /// While it is apart, so that a write to an array that is then dropped still arrives.
  std::shared_ptr<Loan> kept{};
  std::vector<py::weakref> arrays{};
};

/// The loans of one object, by the addresses of their matrices.
using LoanGroup = std::map<const void*, LoanEntry>;

struct Ledger {
  std::map<std::pair<const void*, const TypeEntry*>, LoanGroup> groups;
  std::multiset<const void*> changing;
  int frames = 0;
  int threads_in_cpp = 0;
  std::size_t added = 0;
};
Ledger& ledger = *new Ledger;
thread_local bool is_in_cpp = false;

LoanGroup& group_of(const Object& holder) {
  return ledger.groups[{holder.owner.get(), holder.type}];
}

/// An argument from C++ may be gone after the call, so its matrices' memory is never given out.
bool is_unowned(const Object& holder) { return holder.owner.use_count() == 0; }

Object root_of(Half& half) {
  if (half.parent) return root_of(*half_of(half.parent));
  Object object = native_of(half);
  if (half.lent) object.owner = {std::shared_ptr<void>(), object.owner.get()};
  return object;
}

/// Whether the object has an owner besides its Python half and `own` others. A call is an owner.
bool is_reachable(const Object& holder, std::size_t own) {
  const Half* half = find_half(holder.owner.get(), holder.type);
  return holder.owner.use_count() >
             static_cast<long>(own) + (half != nullptr ? half->own_count : 0) ||
         may_have_weak_owners(*holder.type);
}

void end_loan(LoanEntry& entry, Loan& loan) {
  for (const py::weakref& reference : entry.arrays) {
    if (const py::object array = reference(); !array.is_none())
      py::detail::array_proxy(array.ptr())->flags &= ~py::detail::npy_api::NPY_ARRAY_WRITEABLE_;
  }
  loan.lender.holder = {};
  entry = {};
}

/// What is about to run.
enum class Next : std::uint8_t { read, change, cpp, python };

/// Brings one object's loans up to date. `is_safe` says that no other thread is changing it.
void reconcile(const Object& holder, Next next, bool is_safe) {
  std::vector<std::pair<LoanEntry*, std::shared_ptr<Loan>>> living;
  for (auto& [address, entry] : group_of(holder)) {
    if (std::shared_ptr<Loan> loan = entry.loan.lock())
      living.emplace_back(&entry, std::move(loan));
  }
  const bool in_use =
      is_unowned(holder) || ledger.changing.contains(holder.owner.get()) ||
      ((ledger.frames != 0 || next == Next::cpp) && is_reachable(holder, living.size() + 1));
  const bool refreshes = next == Next::python && (is_safe || !in_use);
  std::optional<AdaptedPlaces> places;
  const auto find_matrix = [&](const Loan& loan) {
    if (loan.is_fixed) return loan.matrix();
    if (!places) places = adapted_places(*holder.type->record, holder.owner.get());
    return places->contains({loan.lender.value, loan.lender.record}) ? loan.matrix() : Tensor();
  };
  for (auto& [entry, loan] : living) {
    if (!loan->is_apart()) {
      if (in_use && (next == Next::cpp || next == Next::change)) (entry->kept = loan)->part();
      continue;
    }
    const bool was_written = loan->hash() != loan->checksum;
    if (was_written || refreshes) {
      Tensor matrix = find_matrix(*loan);
      if (matrix.describe() != loan->window.describe()) {
        end_loan(*entry, *loan);
        continue;
      }
      was_written ? matrix.copy_from(loan->window) : loan->window.copy_from(matrix);
      if (refreshes && !in_use) {
        loan->join();
        entry->kept = nullptr;
        continue;
      }
      loan->checksum = loan->hash();
    }
    const bool has_arrays = loan.use_count() > 2;
    if (!has_arrays) *entry = {};
  }
}

void forget_ended_loans() {
  ledger.added = 0;
  for (auto& [holder, group] : ledger.groups)
    std::erase_if(group, [](const auto& one) { return one.second.loan.expired(); });
  std::erase_if(ledger.groups, [](const auto& one) { return one.second.empty(); });
}

void reconcile_all(Next next, const void* safe_object = nullptr) {
  if (ledger.groups.empty()) [[likely]]
    return;
  // These go last, as dropping an object may run Python code, which may lend more.
  std::vector<Object> holders;
  for (const auto& [holder, group] : ledger.groups) {
    for (const auto& [address, entry] : group) {
      const std::shared_ptr<Loan> loan = entry.loan.lock();
      if (!loan) continue;
      holders.push_back(loan->lender.holder);
      break;
    }
  }
  for (const Object& holder : holders)
    reconcile(holder, next, ledger.threads_in_cpp == 0 || holder.owner.get() == safe_object);
  forget_ended_loans();
}

py::object array_on(const Tensor& tensor, std::shared_ptr<void> owner) {
  const std::span<std::byte> extent = tensor.view().extent;
  return to_array(on_storage(tensor, {extent.data(), extent.size(), std::move(owner)}));
}

std::shared_ptr<Loan> begin_loan(const Lender& lender, bool is_fixed, const Tensor& matrix) {
  const void* holder = lender.holder.owner.get();
  auto loan = std::make_shared<Loan>(Loan{lender, is_fixed, matrix});
  LoanEntry& entry = group_of(lender.holder)[lender.value] = {loan};
  if (ledger.frames != 0 || is_unowned(lender.holder) || ledger.changing.contains(holder)) {
    loan->spare = loan->copy_of_matrix();
    loan->window = borrowed_tensor(*lender.record, loan->spare.get());
    loan->checksum = loan->hash();
    entry.kept = loan;
  }
  return loan;
}

py::object lend(const Lender& lender) {
  const abi::TypeRecord& record = *lender.record;
  const Tensor matrix = borrowed_tensor(record, lender.value);
  if (!matrix || matrix.size() == 0) return {};
  const bool is_fixed =
      has_fixed_place(*lender.holder.type->record, lender.holder.owner.get(), record, lender.value);
  if (!is_unowned(lender.holder)) {
    const auto offset = reinterpret_cast<std::uintptr_t>(matrix.data()) -
                        reinterpret_cast<std::uintptr_t>(lender.value);
    if (offset < record.size)
      return is_fixed ? array_on(matrix, lender.holder.owner) : py::object();
    if (!record.conversion->moves_memory || record.construct == nullptr) return {};
  }

  if (++ledger.added > 2 * ledger.groups.size() + 64) forget_ended_loans();
  if (group_of(lender.holder)[lender.value].kept) reconcile(lender.holder, Next::python, true);
  std::shared_ptr<Loan> loan = group_of(lender.holder)[lender.value].loan.lock();
  if (!loan || (!loan->is_apart() && key_of(loan->window) != key_of(loan->matrix())))
    loan = begin_loan(lender, is_fixed, borrowed_tensor(record, lender.value));
  py::object array = array_on(loan->window, loan);
  py::weakref reference(array);
  std::vector<py::weakref>& arrays = group_of(lender.holder)[lender.value].arrays;
  if (arrays.size() == arrays.capacity())
    std::erase_if(arrays, [](const py::weakref& one) { return one().is_none(); });
  arrays.push_back(std::move(reference));
  return array;
}

/// For destructors. A loan that could not be brought up to date stays apart, which is safe.
void return_to_python(const void* safe_object = nullptr) noexcept {
  if (ledger.groups.empty()) [[likely]]
    return;
  const py::error_scope pending;
  try {
    reconcile_all(Next::python, safe_object);
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
    PyErr_WriteUnraisable(nullptr);
  }
}

}  // namespace

py::object lend_value(Half& half, const abi::TypeRecord& adapted, void* subject) {
  const abi::TypeRecord& form = adapted.parts[0]();
  if (seen_as(form).kind != abi::Kind::tensor) return {};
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

void end_loans(const Object& holder) noexcept {
  const auto found = ledger.groups.find({holder.owner.get(), holder.type});
  if (found == ledger.groups.end()) return;
  const py::error_scope pending;
  for (auto& [address, entry] : found->second) {
    if (const std::shared_ptr<Loan> loan = entry.loan.lock()) end_loan(entry, *loan);
  }
}

void recall_loans() { reconcile_all(Next::cpp); }

void flush_loans() { reconcile_all(Next::read); }

void LoanFrame::set_in_cpp(bool now) {
  ledger.threads_in_cpp += int{now} - int{std::exchange(*is_in_cpp_, now)};
}

LoanFrame::LoanFrame() : is_in_cpp_(&is_in_cpp), was_in_cpp_(*is_in_cpp_) {
  ++ledger.frames;
  set_in_cpp(true);
}

LoanFrame::LoanFrame(const void* object) : is_in_cpp_(&is_in_cpp), was_in_cpp_(*is_in_cpp_) {
  ++ledger.frames;
  set_in_cpp(false);
  return_to_python(object);
}

LoanFrame::~LoanFrame() {
  const bool returns_to_python = *is_in_cpp_;
  --ledger.frames;
  set_in_cpp(was_in_cpp_);
  if (returns_to_python) return_to_python();
}

LoansRecalled::LoansRecalled(std::span<Half* const> halves) {
  for (Half* half : halves) {
    while (half->parent) half = half_of(half->parent);
    objects_.push_back(half->object.owner.get());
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
