// The natural names of a file's tensors, such as "blocks.0.weight".
#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

#include "core/tensor_table.hpp"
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
  /// Adds the tensors in a value. A shared object's have a name for each way to it.
  void search(const std::string& name, const abi::TypeRecord& record, void* value);
  /// Gets each shared object that a search enters.
  std::function<void(const std::string&, const Object&)> on_object;

  std::string section();

 private:
  void search(const std::string& name, const abi::TypeRecord& record, void* value, int depth);
  void add_row(std::string name, std::size_t row);

  std::map<ViewKey, std::size_t> rows_;
  std::set<std::size_t> unnamed_;
  std::set<std::pair<std::string, std::size_t>> added_;
  std::unordered_set<std::string> taken_;
  std::string section_;
  std::unordered_set<void*> entered_;
  std::unordered_set<void*> open_;
  /// Shared objects can have exponentially many ways to them.
  std::size_t repeats_left_ = 100'000;
};

/// The reverse of `section`. Without one, each row is called by its number. Throws CorruptError.
std::vector<TensorName> read_names(std::string_view section, std::size_t rows);

std::string join_names(const std::string& outer, const std::string& inner);

}  // namespace ironpickle::internal
