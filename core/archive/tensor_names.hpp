// The natural names of a file's tensors, such as "blocks.0.weight".
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "core/tensor/tensor_table.hpp"
#include "reflect/value.hpp"

namespace ironpickle::internal {

struct TensorName {
  std::string name;
  std::size_t row;
};

/// Names never make a save fail: a tensor that no search reaches is called "#" and its row.
class TensorNamer {
 public:
  explicit TensorNamer(const TensorTable& table);

  /// Does nothing if the table lacks that view.
  void add(const std::string& name, const Tensor& tensor);
  /// Adds the tensors in a value. A shared object's have a name for each way to it, but
  /// the ways do not go on through one that leads to a cycle.
  void search(const std::string& name, const abi::TypeRecord& record, void* value);
  /// Gets each shared object that a search enters, and says whether it may hold more tensors.
  std::function<bool(const std::string&, const Object&)> on_object;

  std::string section();

 private:
  void search(const std::string& name, const abi::TypeRecord& record, void* value, int depth);
  void search_object(const std::string& name, const Object& object, int depth);
  void add_row(std::string name, std::size_t row);

  std::map<ViewKey, std::size_t> rows_;
  std::set<std::size_t> unnamed_;
  std::set<std::pair<std::string, std::size_t>> added_;
  std::unordered_set<std::string> taken_;
  std::string section_;
  enum class Seen : std::uint8_t { with_tensors, without_tensors, before_a_cycle };
  std::unordered_map<void*, Seen> seen_;
  std::size_t finds_ = 0;
  std::size_t cycles_ = 0;
  bool repeats_a_cycle_ = false;
  std::unordered_set<void*> open_;
  /// Shared objects can have exponentially many ways to them.
  std::size_t repeats_left_ = 100'000;
};

/// The reverse of `section`. Without one, each row is called by its number. Throws CorruptError.
std::vector<TensorName> read_names(std::string_view section, std::size_t rows);

std::string join_names(const std::string& outer, const std::string& inner);

}  // namespace ironpickle::internal
