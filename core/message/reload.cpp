#include "core/message/reload.hpp"

#include <algorithm>

#include "core/tensor/tensor_view.hpp"
#include "core/value/walk.hpp"
#include "core/value/whole.hpp"
#include "reflect/factory.hpp"

namespace ironpickle::internal {

Reload::~Reload() {
  reader_.reset();
  for (const auto& [tensor, bytes] : backups_) {
    const std::span<std::byte> memory = tensor.view().extent;
    if (!std::ranges::equal(memory, bytes)) std::ranges::copy(bytes, memory.begin());
  }
}

void Reload::add_link(const void* holder, const void* held) {
  holders_.emplace(held, holder);
  if (moves(held)) force(holder);
}

void Reload::force(const void* object) {
  for (std::vector<const void*> waiting{object}; !waiting.empty();) {
    const void* next = waiting.back();
    waiting.pop_back();
    if (!moving_.insert(next).second) continue;
    staying_.erase(next);
    for (auto [link, end] = holders_.equal_range(next); link != end; ++link)
      waiting.push_back(link->second);
  }
}

void Reload::add(const Object& object, std::vector<Object>& found) {
  if (surveyed_.try_emplace({object.owner.get(), object.type}, object.owner).second)
    found.push_back(object);
}

void Reload::survey_one(const abi::TypeRecord& record, const void* value, const void* holder,
                        std::vector<Object>& found) {
  std::vector<Object> pointees;
  GraphWriter out;
  out.externals = &pointees;
  try {
    out.write_root(record, value);
  } catch (const SaveError& error) {
    throw SaveError(builds.failure() + ": in a " + describe(record) + ", " + error.what());
  }
  for (const UsedType& used : out.types) {
    if (builds.outdate(*used.type->record)) force(holder);
  }
  for (std::size_t i = 0; i != pointees.size(); ++i) {
    const void* address = pointees[i].owner.get();
    if (!moves(address)) staying_.insert(address);
    add_link(holder, address);
    if (const void* block = control_block_of(&pointees[i].owner)) add_link(address, block);
    // What only weak pointers reach is somebody else's to move.
    if (!std::ranges::binary_search(out.weak_externals, i)) add(pointees[i], found);
  }
}

void Reload::survey_all(std::vector<Object>& found) {
  for (std::size_t i = 0; i != found.size(); ++i) {
    const Object object = found[i];  // The vector grows meanwhile.
    const void* address = object.owner.get();
    if (!moves(address)) staying_.insert(address);
    if (const void* block = control_block_of(&object.owner)) {
      add_link(block, address);
      add_link(address, block);
    }
    survey_one(*object.type->record, address, address, found);
  }
}

std::vector<Object> Reload::survey(const Object& root) {
  std::vector<Object> found;
  add(root, found);
  survey_all(found);
  return found;
}

std::unique_ptr<GraphWriter> Reload::new_writer() {
  builds.require_same_names();
  auto writer = std::make_unique<GraphWriter>();
  writer->externals = &externals_;
  writer->only_external = &staying_;
  return writer;
}

GraphReader& Reload::start_reading() {
  for (const UsedType& used : writer_->types) {
    const TypeEntry& type = *used.type;
    StoredType row{
        .name = type.name, .guest_class = used.guest_class, .schema_bytes = type.schema_bytes()};
    if (used.named && builds.outdate(*type.record)) {
      row.module = &builds.home_for(type);
      row.named = builds.successor_of(type);
      if (row.named == nullptr && type.naming != abi::Naming::unlisted) stuck_.push_back(&type);
    } else if (used.named) {
      row.named = &canonical(type);
    }
    types_.push_back(std::move(row));
  }
  GraphReader& in = reader_.emplace(ByteSpan(writer_->data(), writer_->size()), types_,
                                    trusted_without_limits(), 0);
  in.externals = externals_;
  in.tensors = writer_->tensors.tensors();
  std::set<std::pair<std::byte*, std::size_t>> copied;
  for (const Tensor& tensor : in.tensors) {
    const std::span<std::byte> memory = tensor.view().extent;
    if (tensor.view().storage->writable && copied.emplace(memory.data(), memory.size()).second)
      backups_.emplace_back(tensor, std::vector(memory.begin(), memory.end()));
  }
  return in;
}

std::string Reload::list_stuck() const {
  constexpr std::size_t most_listed = 20;
  std::string list;
  for (const TypeEntry* type : std::span(stuck_).first(std::min(stuck_.size(), most_listed))) {
    list += "\n  " + quote(type->name);
    const auto example =
        std::ranges::find_if(surveyed_, [&](const auto& one) { return one.first.second == type; });
    if (root_ != nullptr && example != surveyed_.end())
      list += " at value" + path_to(*root_record_, const_cast<void*>(root_), example->first.first);
  }
  if (stuck_.size() > most_listed) list += "\n  and more";
  return list.empty() ? list : "\nThe new build has nothing in the place of:" + list;
}

template <class Work>
void Reload::explaining(Work work) {
  try {
    work();
  } catch (const LoadError& error) {
    throw SchemaError(builds.failure() + ": " + error.what() + list_stuck());
  }
}

void Reload::move_value(const abi::TypeRecord& record, const void* value, abi::Receiver receiver) {
  require_whole(record, value);
  if (builds.outdate(record)) {
    throw SchemaError(builds.failure() + ": the value's own type, " + describe(record) +
                      ", is from an earlier build. Hold it by a pointer to an interface that the "
                      "host declares.");
  }
  root_record_ = &record;
  root_ = value;
  std::vector<Object> found;
  survey_one(record, value, this, found);
  survey_all(found);

  writer_ = new_writer();
  writer_->write_root(record, value);
  GraphReader& in = start_reading();
  explaining([&] { in.read_whole(record, receiver); });
  commit();
}

std::vector<Object> Reload::rebuild(std::span<const Object> roots, ObjectObserver& observer) {
  std::vector<std::uint64_t> numbers;
  std::vector<std::unique_ptr<GraphWriter>> earlier;
  do {
    if (writer_) earlier.push_back(std::move(writer_));
    writer_ = new_writer();
    writer_->observer = &observer;
    if (!earlier.empty()) writer_->ownership = earlier.back()->ownership;
    numbers.clear();
    for (const Object& root : roots) numbers.push_back(writer_->write_root(root));
  } while (writer_->needs_another_pass());

  GraphReader& in = start_reading();
  in.accepts_guests = true;
  explaining([&] {
    while (!in.at_end()) in.read_object_root();
  });
  std::vector<Object> made(numbers.size());
  std::ranges::transform(numbers, made.begin(), [&](std::uint64_t id) { return in.object(id); });
  return made;
}

void Reload::finish() {
  explaining([&] { reader_.value().finish(); });
}

}  // namespace ironpickle::internal
