#include "plugins/closure_names.hpp"

#include <algorithm>

#include "plugins/package.hpp"

namespace ironpickle::internal {
namespace {

struct Lookalike {
  /// Those of the lambdas in its type.
  std::vector<std::uint64_t> numbers;
  /// clang++ has numbered it, in an order that need not be the source's.
  bool is_unordered = false;
  const TypeEntry* entry = nullptr;
};

std::uint64_t take_number(std::string_view& text) {
  std::uint64_t number = 0;
  for (; !text.empty() && text[0] >= '0' && text[0] <= '9'; text.remove_prefix(1))
    number = (number * 10) + static_cast<std::uint64_t>(text[0] - '0');
  return number;
}

/// The type without what compilers and demanglers disagree on: blanks, ABI tags, and all of
/// "{lambda(int)#2}" or "$_1". The closure's other arguments say what the lambda takes.
std::string plain_type(std::string_view text, Lookalike& closure) {
  std::string plain;
  std::vector<std::size_t> open_braces;
  while (!text.empty()) {
    if (text.starts_with("[abi:")) {
      text.remove_prefix(std::min(text.find(']'), text.size() - 1) + 1);
      continue;
    }
    const char letter = text[0];
    text.remove_prefix(1);
    if (letter == '$' && text.starts_with('_')) {
      text.remove_prefix(1);
      closure.numbers.push_back(take_number(text));
      closure.is_unordered = true;
      plain += '@';
    } else if (letter == '{') {
      open_braces.push_back(plain.size());
    } else if (letter == '#') {
      closure.numbers.push_back(take_number(text));
    } else if (letter == '}' && !open_braces.empty()) {
      plain.resize(open_braces.back());
      open_braces.pop_back();
      plain += '@';
    } else if (letter != ' ') {
      plain += letter;
    }
  }
  return plain;
}

}  // namespace

void name_closures_for_all_builds(Module& module) {
  std::map<std::string, std::vector<Lookalike>> by_type;
  for (const TypeEntry* entry : module.scope.types) {
    if (entry->naming != abi::Naming::closure) continue;
    Lookalike closure{.numbers = {}, .entry = entry};
    const std::string type = plain_type(demangle(*entry->record->cpp_type), closure);
    by_type[type].push_back(std::move(closure));
  }
  const auto shortened = [](const std::string& digest) { return digest.substr(8, 16); };
  for (auto& [type, closures] : by_type) {
    // Files that have a function of one name keep the order in which they were linked.
    std::ranges::stable_sort(closures, {}, &Lookalike::numbers);
    std::string group = type + " " + std::to_string(closures.size());
    for (const Lookalike& one : closures) {
      if (one.is_unordered && closures.size() > 1) group += one.entry->record->cpp_type->name();
    }
    for (std::size_t rank = 0; rank != closures.size(); ++rank) {
      const std::string key = " " + shortened(module.digest) + "+" +
                              shortened(digest_of(group + " " + std::to_string(rank)));
      TypeEntry& entry = make_entry(*closures[rank].entry->record);
      entry.name.replace(entry.name.rfind(' '), std::string::npos, key);
      module.scope.by_name.emplace(key, &entry);
    }
  }
}

}  // namespace ironpickle::internal
