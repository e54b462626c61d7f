#include "ironpickle/messages/parameters.hpp"

#include <algorithm>
#include <cctype>

#include "core/archive/archive_file.hpp"
#include "core/archive/signature.hpp"
#include "core/model/state_dict.hpp"
#include "core/system/atomic_folder.hpp"
#include "core/system/checksum.hpp"
#include "core/system/options.hpp"
#include "core/system/user_path.hpp"
#include "core/tensor/float_cast.hpp"

namespace ironpickle {
namespace {

namespace fs = std::filesystem;
using internal::is_of_another_release;
using internal::quote;
using internal::upgraded;

bool is_within(std::string_view name, std::string_view group) {
  return name.starts_with(group) && (name.size() == group.size() || name[group.size()] == '.');
}

bool is_chosen(const std::string& name, const ParameterOptions& options) {
  return options.only.empty() || std::ranges::any_of(options.only, [&](const std::string& one) {
           return is_within(name, one);
         });
}

template <class Failure>
StateDict chosen(StateDict all, const ParameterOptions& options) {
  std::string unknown;
  for (const std::string& one : options.only) {
    if (std::ranges::none_of(all, [&](const auto& entry) { return is_within(entry.first, one); }))
      unknown += " " + quote(one);
  }
  if (!unknown.empty())
    throw Failure("no parameter or layer has these names:" + unknown + ". Correct them in `only`.");
  std::erase_if(all, [&](const auto& entry) { return !is_chosen(entry.first, options); });
  return all;
}

template <class Failure>
Tensor cast_one(const std::string& name, const Tensor& tensor, DType dtype) {
  if (std::optional<Tensor> result = internal::cast_floats(tensor, dtype)) return *result;
  throw Failure("cannot cast " + quote(name) + " to " + std::string(name_of(dtype)) +
                ": it holds a value that is too large, and would become infinite. Use a dtype of "
                "a wider range, or leave it out with `only`.");
}

/// Tied parameters, which are the same view of the same memory, are cast once and stay tied.
template <class Failure>
StateDict cast(StateDict tensors, const std::optional<DType>& dtype) {
  if (!dtype) return tensors;
  if (!internal::is_castable(*dtype)) {
    throw Error("cannot cast parameters to " + std::string(name_of(*dtype)) +
                ". Use float16, bfloat16, float32 or float64.");
  }
  std::map<internal::ViewKey, std::pair<Tensor, Tensor>> done;
  for (auto& [name, tensor] : tensors) {
    auto& [source, result] = done[internal::key_of(tensor)];
    if (!result) result = cast_one<Failure>(name, source = tensor, *dtype);
    tensor = result;
  }
  return tensors;
}

/// Escapes the name, so that the file can be neither outside the folder nor hidden.
std::string file_name_for(const std::string& name) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  std::string text;
  for (const char one : name) {
    const auto byte = static_cast<unsigned char>(one);
    const bool safe = (byte < 0x80 && std::isalnum(byte) != 0) || one == '_' || one == '-' ||
                      (one == '.' && !text.empty());
    text += safe ? std::string{one} : std::string{'%', digits[byte >> 4U], digits[byte & 15U]};
  }
  constexpr std::size_t longest = 200;
  if (text.size() > longest)
    text = text.substr(0, longest) + "~" +
           std::to_string(internal::checksum(internal::as_bytes(name)));
  return text + ".ipk";
}

StateDict read_files(const fs::path& path, std::span<const fs::path> files,
                     const ParameterOptions& options) {
  const std::string lead = options.prefix.empty() ? "" : options.prefix + ".";
  StateDict found;
  for (const fs::path& one : files) {
    const internal::ArchiveFile file(one, {.mmap = options.mmap});
    std::vector<std::string> names;
    std::vector<Tensor> layouts;
    for (const internal::TensorName& stored : file.names()) {
      if (!stored.name.starts_with(lead) || !is_chosen(stored.name.substr(lead.size()), options))
        continue;
      layouts.push_back(file.layout_of(names.emplace_back(stored.name)));
    }
    const std::vector<Tensor> tensors = file.read(layouts);
    for (std::size_t i = 0; i != names.size(); ++i) {
      if (!found.emplace(names[i].substr(lead.size()), tensors[i]).second) {
        throw SchemaError("two files in " + quote(path.string()) + " hold " + quote(names[i]) +
                          ". Remove one, or pass a single file.");
      }
    }
  }
  return found;
}

StateDict read_chosen(const fs::path& given, const ParameterOptions& options) {
  const fs::path path = internal::user_path<LoadError>(given);
  if (std::error_code error; !fs::is_directory(path, error))
    return read_files(path, {&path, 1}, options);
  StateDict found;
  internal::AtomicFolder::read(path, [&](std::span<const fs::path> files) {
    if (files.empty())
      throw LoadError(quote(path.string()) +
                      " holds no .ipk file. Pass what save_parameters wrote.");
    found.clear();
    found = read_files(path, files, options);
  });
  return found;
}

void save_separately(const StateDict& named, const fs::path& path,
                     const std::optional<DType>& dtype, const SaveOptions& file) {
  // A key that cannot be read must not be reported as a fault of the folder.
  if (!file.sign.empty()) const internal::SecretKey key(internal::user_path<SaveError>(file.sign));
  internal::AtomicFolder folder(internal::user_path<SaveError>(path), file.overwrite);
  for (const auto& entry : named) {
    folder.add(file_name_for(entry.first),
               [&](const fs::path& draft) { save(cast<SaveError>({entry}, dtype), draft, file); });
  }
  folder.commit();
}

}  // namespace

void save_parameters(const StateDict& parameters, const fs::path& path,
                     const ParameterOptions& options, const SaveOptions& file) {
  if (is_of_another_release(options) || is_of_another_release(file))
    return save_parameters(parameters, path, upgraded(options), upgraded(file));
  StateDict named;
  for (const auto& [name, tensor] : chosen<SaveError>(parameters, options)) {
    if (!tensor) throw SaveError("the parameter " + quote(name) + " is undefined. Leave it out.");
    if (name.empty()) throw SaveError("a parameter's name is empty. Give it one.");
    named.emplace(internal::join_names(options.prefix, name), tensor);
  }
  if (!options.separate) return save(cast<SaveError>(std::move(named), options.dtype), path, file);
  save_separately(named, path, options.dtype, file);
}

StateDict read_parameters(const fs::path& path, const ParameterOptions& options) {
  if (is_of_another_release(options)) return read_parameters(path, upgraded(options));
  StateDict found = chosen<SchemaError>(read_chosen(path, options), options);
  if (found.empty() && !options.prefix.empty()) {
    throw SchemaError(quote(path.string()) + " has no tensor under " + quote(options.prefix) +
                      ". The archive's tensors lists its names.");
  }
  return cast<SchemaError>(std::move(found), options.dtype);
}

void load_parameters(const StateDict& parameters, const fs::path& path,
                     const ParameterOptions& options) {
  if (is_of_another_release(options)) return load_parameters(parameters, path, upgraded(options));
  StateDict own = chosen<SchemaError>(parameters, options);
  StateDict values = read_chosen(path, options);
  // A whole model's file also has gradients, and tensors with no name, such as caches.
  std::erase_if(values, [&](const auto& entry) {
    const std::string& name = entry.first;
    for (std::size_t dot = name.find('.'); dot != std::string::npos;
         dot = name.find('.', dot + 1)) {
      if (parameters.contains(name.substr(0, dot))) return !own.contains(name);
    }
    return name.starts_with('#') && !own.contains(name);
  });
  for (auto& [name, value] : values) {
    const auto target = own.find(name);
    if (target == own.end()) continue;
    const DType wanted = target->second.dtype();
    if (internal::is_widening(value.dtype(), wanted) ||
        (wanted == options.dtype && internal::is_castable(wanted)))
      value = cast_one<SchemaError>(name, value, wanted);
  }
  internal::assign_parameters(std::move(own), std::move(values));
}

}  // namespace ironpickle
