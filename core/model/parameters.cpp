#include "core/model/parameters.hpp"

#include <algorithm>
#include <cctype>

#include "core/archive/file_writer.hpp"
#include "core/archive/signature.hpp"
#include "core/system/atomic_folder.hpp"
#include "core/system/checksum.hpp"
#include "core/system/options.hpp"
#include "core/system/user_path.hpp"
#include "core/tensor/float_cast.hpp"
#include "core/tensor/parameter_names.hpp"

namespace ironpickle {
namespace {

namespace fs = std::filesystem;
using internal::chosen;
using internal::is_of_another_release;
using internal::Progress;
using internal::quote;
using internal::upgraded;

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

/// For one of several files, each of which counts alike.
Progress for_file(const Progress& progress, std::size_t index, std::size_t files) {
  const double share = 1.0 / static_cast<double>(files);
  return internal::part_of(progress, share * static_cast<double>(index), share);
}

/// The stored tensors that the options choose.
class ChosenTensors {
 public:
  /// A name that is not `needed` gets an undefined tensor, and nothing is read for it.
  ChosenTensors(const ParameterOptions& options, const StateDict* needed)
      : options_(&options), needed_(needed) {}

  StateDict read(const internal::ParameterSource& source, const Progress& progress) && {
    if (const auto* given = std::get_if<fs::path>(&source)) {
      add_path(internal::user_path<LoadError>(*given), progress);
    } else {
      add_file(*std::get<1>(source), progress);
    }
    return std::move(found_);
  }

 private:
  void add_path(const fs::path& path, const Progress& progress) {
    const OpenOptions opening{.mmap = options_->mmap};
    if (std::error_code error; !fs::is_directory(path, error))
      return add_file(internal::ArchiveFile(path, opening), progress);
    internal::AtomicFolder::read(path, [&](std::span<const fs::path> files) {
      if (files.empty())
        throw LoadError(quote(path.string()) +
                        " holds no .ipk file. Pass what save_parameters wrote.");
      folder_ = path;
      found_.clear();
      for (std::size_t i = 0; i != files.size(); ++i)
        add_file(internal::ArchiveFile(files[i], opening), for_file(progress, i, files.size()));
    });
  }

  void add_file(const internal::ArchiveFile& file, const Progress& progress) {
    const std::string lead = options_->prefix.empty() ? "" : options_->prefix + ".";
    std::vector<Tensor*> places;
    std::vector<Tensor> layouts;
    for (const internal::TensorName& stored : file.names()) {
      if (!stored.name.starts_with(lead)) continue;
      const std::string name = stored.name.substr(lead.size());
      if (!internal::is_chosen(name, options_->only)) continue;
      const auto [entry, is_new] = found_.try_emplace(name);
      if (!is_new) {
        throw SchemaError("two files in " + quote(folder_.string()) + " hold " +
                          quote(stored.name) + ". Remove one, or pass a single file.");
      }
      if (needed_ != nullptr && !needed_->contains(name)) continue;
      places.push_back(&entry->second);
      layouts.push_back(file.layout_of(stored.name));
    }
    const std::vector<Tensor> tensors = file.read(layouts, progress);
    for (std::size_t i = 0; i != places.size(); ++i) *places[i] = tensors[i];
  }

  const ParameterOptions* options_;
  const StateDict* needed_;
  fs::path folder_;
  StateDict found_;
};

/// The values for `own`, which the options have chosen from `parameters`. A file that has only one
/// name of a tied pair may have the one that is not chosen.
StateDict values_for(const StateDict& own, const StateDict& parameters,
                     const internal::ParameterSource& source, ParameterOptions options,
                     const Progress& progress) {
  std::map<internal::ViewKey, std::string> own_views;
  for (const auto& [name, tensor] : own) {
    if (tensor && tensor.size() != 0) own_views.emplace(internal::key_of(tensor), name);
  }
  StateDict needed = own;
  std::map<std::string, std::string> stands_for;
  for (const auto& [name, tensor] : parameters) {
    const auto tied = tensor ? own_views.find(internal::key_of(tensor)) : own_views.end();
    if (tied == own_views.end() || !needed.emplace(name, tensor).second) continue;
    stands_for.emplace(name, tied->second);
    options.only.push_back(name);
  }
  StateDict values = ChosenTensors(options, &needed).read(source, progress);
  for (const auto& [other, name] : stands_for) {
    if (auto found = values.extract(other)) values.emplace(name, found.mapped());
  }
  return values;
}

/// For a read that has found nothing.
void require_no_prefix(const internal::ParameterSource& source, const ParameterOptions& options) {
  if (options.prefix.empty()) return;
  const fs::path& name = source.index() == 0 ? std::get<0>(source) : std::get<1>(source)->name();
  throw SchemaError(quote(name.string()) + " has no tensor under " + quote(options.prefix) +
                    ". The archive's tensors lists its names.");
}

StateDict named_for_file(const StateDict& parameters, const ParameterOptions& options) {
  StateDict named;
  for (const auto& [name, tensor] : chosen<SaveError>(parameters, options.only)) {
    internal::require_saveable(name, tensor);
    named.emplace(internal::join_names(options.prefix, name), tensor);
  }
  return named;
}

}  // namespace

void internal::seal_parameters(MessageWriter& message, const StateDict& parameters,
                               const ParameterOptions& options, const SaveOptions& file) {
  const StateDict named = cast<SaveError>(named_for_file(parameters, options), options.dtype);
  seal_value(message, detail::checked_record<StateDict>(), &named, file);
}

void internal::save_separately(const StateDict& parameters, const fs::path& path,
                               const ParameterOptions& options, const SaveOptions& file,
                               const Progress& progress) {
  const StateDict named = named_for_file(parameters, options);
  // A key that cannot be read must not be reported as a fault of the folder.
  if (!file.sign.empty()) const SecretKey key(user_path<SaveError>(file.sign));
  AtomicFolder folder(user_path<SaveError>(path), file.overwrite);
  std::size_t done = 0;
  for (const auto& entry : named) {
    folder.add(file_name_for(entry.first), [&](const fs::path& draft) {
      MessageWriter message;
      seal_parameters(message, {entry}, {.dtype = options.dtype}, file);
      write_file(message.container, draft, file, for_file(progress, done, named.size()));
    });
    ++done;
  }
  folder.commit();
}

StateDict internal::read_parameters_from(const ParameterSource& source,
                                         const ParameterOptions& options,
                                         const Progress& progress) {
  StateDict found = ChosenTensors(options, nullptr).read(source, progress);
  require_known<SchemaError>(found, options.only);
  if (found.empty()) require_no_prefix(source, options);
  return cast<SchemaError>(std::move(found), options.dtype);
}

internal::Unmatched internal::load_parameters_from(const StateDict& parameters,
                                                   const ParameterSource& source,
                                                   const ParameterOptions& options, bool strict,
                                                   const Progress& progress) {
  StateDict own = chosen<SchemaError>(parameters, options.only);
  StateDict values = values_for(own, parameters, source, options, progress);
  if (values.empty() && !strict && options.only.empty()) require_no_prefix(source, options);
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
    if (is_widening(value.dtype(), wanted) || (wanted == options.dtype && is_castable(wanted)))
      value = cast_one<SchemaError>(name, value, wanted);
  }
  return assign_parameters(std::move(own), std::move(values), strict);
}

void save_parameters(const StateDict& parameters, const fs::path& path,
                     const ParameterOptions& options, const SaveOptions& file) {
  if (is_of_another_release(options) || is_of_another_release(file))
    return save_parameters(parameters, path, upgraded(options), upgraded(file));
  if (options.separate) return internal::save_separately(parameters, path, options, file);
  internal::MessageWriter message;
  seal_parameters(message, parameters, options, file);
  write_file(message.container, path, file);
}

StateDict read_parameters(const fs::path& path, const ParameterOptions& options) {
  return internal::read_parameters_from(path, upgraded(options));
}

void load_parameters(const StateDict& parameters, const fs::path& path,
                     const ParameterOptions& options) {
  internal::load_parameters_from(parameters, path, upgraded(options));
}

}  // namespace ironpickle
