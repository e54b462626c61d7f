#include "core/graph/field_loader.hpp"

#include <algorithm>

#include "core/graph/evolution.hpp"
#include "ironpickle/messages/stored_fields.hpp"

namespace ironpickle::internal {
namespace {

class FieldMatcher {
 public:
  FieldMatcher(const SchemaNode& stored, const TypeEntry& local)
      : stored_(&stored), local_(&local) {
    steps.resize(stored.fields.size());
    // A renamed field takes its data first, in case a new field now has the old name.
    std::vector<const Field*> unmatched;
    for (const Field& field : local.stored_order) {
      const auto& earlier = field.record->earlier_names;
      const bool renamed = count_stored(field.name()) == 0 &&
                           std::any_of(earlier.begin(), earlier.end(),
                                       [&](const char* name) { return claim(field, name); });
      if (!renamed) unmatched.push_back(&field);
    }
    for (const Field* field : unmatched) claim(*field, field->name());
  }

  std::vector<FieldPlan::Step> steps;

 private:
  std::ptrdiff_t count_stored(std::string_view name) const {
    return std::count_if(stored_->fields.begin(), stored_->fields.end(),
                         [&](const auto& old) { return old.name == name; });
  }

  /// Gives the field the stored one called `name`, if that is still free. A field may move between
  /// a class and its bases, unless several of them use the name: then the declaring class must
  /// match too.
  bool claim(const Field& field, std::string_view name) {
    const auto namesakes = std::count_if(local_->fields.begin(), local_->fields.end(),
                                         [&](const Field& other) { return other.name() == name; });
    const bool shared_name = count_stored(name) > 1 || namesakes > 1;
    const abi::Declaration& owner = *field.owner->record->declaration;
    for (std::size_t i = 0; i != steps.size(); ++i) {
      const SchemaField& old = stored_->fields[i];
      const bool same_owner =
          old.owner == owner.name ||
          std::count(owner.earlier_names.begin(), owner.earlier_names.end(), old.owner) != 0;
      if (steps[i].field != nullptr || old.name != name || (shared_name && !same_owner)) continue;
      steps[i] = {&field, convertible(*old.type, field.type()), local_->parameter_of(field)};
      return true;
    }
    return false;
  }

  const SchemaNode* stored_;
  const TypeEntry* local_;
};

/// A load runs no constructor of such a class, so a field that only those set must be stored.
void require_finished(const TypeEntry& local, const std::vector<FieldPlan::Step>& steps) {
  if (!rebuild_is_unfinished(*local.record)) return;
  for (const Field& field : local.fields) {
    const abi::TypeRecord& owner = *field.owner->record;
    const auto loads_it = [&](const FieldPlan::Step& step) {
      return step.field != nullptr && step.field->record == field.record;
    };
    const std::string word = std::string(" ") + field.name() + " ";
    if (rebuild_is_unfinished(owner) && std::ranges::none_of(steps, loads_it) &&
        std::string_view(owner.declaration->unfinished_fields).find(word) != std::string::npos) {
      throw SchemaError("the data has no field " + quote(field.name()) + " for " + local.label() +
                        ", which has no default constructor to give it a value. Give that member "
                        "an initializer that uses no other member, such as {}.");
    }
  }
}

std::shared_ptr<const FieldPlan> make_plan(const SchemaNode& stored, const TypeEntry& local) {
  auto plan = std::make_shared<FieldPlan>();
  plan->steps = FieldMatcher(stored, local).steps;
  plan->identical = identical(stored, local.schema());
  if (!plan->identical) require_finished(local, plan->steps);
  for (const Ancestor& ancestor : local.ancestors) {
    plan->migrates |= !plan->identical && ancestor.record->declaration->migrate != nullptr;
    plan->has_after_load |= ancestor.record->declaration->after_load != nullptr;
  }
  return plan;
}

}  // namespace

FieldLoader::FieldLoader(GraphReader& in, const SchemaNode& stored, const abi::TypeRecord& record)
    : in_(&in), stored_(&stored), record_(&record) {
  std::shared_ptr<const FieldPlan>& plan = in.plans[{&stored, &record}];
  if (!plan) plan = make_plan(stored, entry_of(record));
  plan_ = plan.get();
  in.unsettled |= plan_->has_after_load;
}

template <class Work>
void FieldLoader::as_field(std::string_view name, Work work) const {
  try {
    work();
  } catch (const Mismatch& mismatch) {
    throw SchemaError(
        "cannot load the field " + quote(name) + " of " + entry_of(*record_).label() + ": " +
        mismatch.what() +
        ". Restore its type, or give the field a new name and convert it in a migrate(...) hook.");
  }
}

void FieldLoader::load_into(void* object) {
  if (plan_->identical && record_->load != nullptr) return record_->load(*in_, object);
  load_rest(0, object);
}

void FieldLoader::build(void* memory, abi::Callback<> constructed, bool extended) {
  const abi::ConstructorRecord& constructor = *record_->declaration->rebuild;
  std::vector<Value> arguments(constructor.parameters.size);
  std::size_t next = 0;
  for (std::size_t missing = arguments.size(); missing != 0 && next != plan_->steps.size();
       ++next) {
    const FieldPlan::Step& step = plan_->steps[next];
    const SchemaField& old = stored_->fields[next];
    marks_.push_back(in_->mark());
    if (step.parameter < 0) {
      in_->skip(*old.type);
    } else {
      as_field(old.name, [&] {
        arguments[static_cast<std::size_t>(step.parameter)] =
            load_new(*in_, *old.type, step.field->value_type());
      });
      --missing;
    }
  }
  for (std::size_t i = 0; i != arguments.size(); ++i) {
    if (arguments[i].constructed()) continue;
    as_field(constructor.parameters[i].name,
             [] { throw Mismatch("it was not stored, and the constructor needs it"); });
  }
  constructor.construct(memory, addresses_of(arguments).data(), extended);
  constructed();

  for (std::size_t i = 0; i != next; ++i) {
    if (plan_->steps[i].parameter < 0) in_->read_at(marks_[i], [&] { load_field(i, memory); });
  }
  load_rest(next, memory);
}

void FieldLoader::load_rest(std::size_t first, void* object) {
  if (stored_->fields.empty()) detail::take(*in_, 1);
  for (std::size_t i = first; i != plan_->steps.size(); ++i) {
    if (plan_->migrates) marks_.push_back(in_->mark());
    load_field(i, object);
  }
  if (plan_->migrates) migrate(object);
}

void FieldLoader::load_field(std::size_t index, void* object) {
  const FieldPlan::Step& step = plan_->steps[index];
  const SchemaField& old = stored_->fields[index];
  if (step.field == nullptr || (!step.convertible && plan_->migrates)) return in_->skip(*old.type);
  as_field(old.name, [&] {
    internal::load_into(*in_, *old.type, step.field->type(), step.field->locate(object));
  });
}

void FieldLoader::migrate(void* object) {
  read_by_hook_.resize(marks_.size());
  StoredFields fields(*this);
  for (const Ancestor& ancestor : entry_of(*record_).ancestors) {
    if (auto* hook = ancestor.record->declaration->migrate) hook(ancestor.locate(object), fields);
  }
  for (std::size_t i = 0; i != marks_.size(); ++i) {
    const FieldPlan::Step& step = plan_->steps[i];
    if (step.field == nullptr || step.convertible || read_by_hook_[i]) continue;
    as_field(stored_->fields[i].name,
             [&] { throw mismatch_of(*stored_->fields[i].type, step.field->type()); });
  }
}

std::size_t FieldLoader::index_of(std::string_view name) const {
  const auto& fields = stored_->fields;
  return static_cast<std::size_t>(
      std::find_if(fields.begin(), fields.end(),
                   [&](const SchemaField& old) { return old.name == name; }) -
      fields.begin());
}

const SchemaNode* FieldLoader::stored_type(std::string_view name) const {
  const std::size_t index = index_of(name);
  return index != stored_->fields.size() ? stored_->fields[index].type : nullptr;
}

void FieldLoader::load_again(std::string_view name, const abi::TypeRecord& record,
                             abi::Receiver receiver) {
  const std::size_t index = index_of(name);
  if (index == stored_->fields.size()) {
    throw SchemaError("the migrate hook of " + entry_of(*record_).label() + " asked for " +
                      quote(name) + ", which was not stored. Test for it with has() first.");
  }
  const SchemaNode& stored = *stored_->fields[index].type;
  const auto load = [&] {
    if (receiver.blank != nullptr) return internal::load_into(*in_, stored, record, receiver.blank);
    receiver.take(load_new(*in_, stored, record).get());
  };
  as_field(name, [&] { in_->read_at(marks_[index], load); });
  read_by_hook_[index] = true;
}

}  // namespace ironpickle::internal

namespace ironpickle {

bool StoredFields::has(std::string_view name) const {
  return loader_->stored_type(name) != nullptr;
}

bool StoredFields::holds_as(std::string_view name, const abi::TypeRecord& record) const {
  const internal::SchemaNode* stored = loader_->stored_type(name);
  return stored != nullptr && convertible(*stored, record);
}

void StoredFields::load_as(std::string_view name, const abi::TypeRecord& record,
                           abi::Receiver receiver) {
  loader_->load_again(name, record, receiver);
}

}  // namespace ironpickle
