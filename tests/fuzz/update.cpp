// A weight update with its checksum recomputed, for a model that has ties and odd strides.
#include "core/update/update.hpp"

#include <cstring>

#include "ironpickle/messages/connection.hpp"
#include "tests/fuzz/target.hpp"

namespace {

namespace ip = ironpickle;
using ip::DType;
using ip::Tensor;

ip::StateDict new_model() {
  const Tensor table = Tensor::zeros({6, 8}, DType::bfloat16);
  return {{"table", table},
          {"tied", table},
          {"turned", table.transpose(0, 1)},
          {"columns", Tensor::zeros({5, 9}, DType::float32).slice(1, 2, 6)},
          {"expanded", Tensor::zeros({3}, DType::int64).as_strided({2, 3}, {0, 1})},
          {"wide", Tensor::zeros({3}, DType::complex128)},
          {"long", Tensor::zeros({66'000}, DType::uint8)},
          {"scalar", Tensor::zeros({}, DType::float64)},
          {"empty", Tensor::zeros({0, 2})}};
}

/// It changes one value in `step` of each parameter's first `count`.
void change(const ip::StateDict& model, std::size_t step, std::size_t count) {
  for (const auto& [name, tensor] : model) {
    if (!tensor.is_contiguous() && name != "columns") continue;
    for (std::size_t i = 0; i < std::min(tensor.size(), count); i += step)
      static_cast<std::byte*>(tensor.data())[i * size_of(tensor.dtype())] = std::byte{7};
  }
}

bool is_all_zeros(const ip::StateDict& model) {
  static const std::vector<std::byte> zeros(66'000);
  return std::ranges::all_of(model, [](const auto& entry) {
    const Tensor values = entry.second.contiguous();
    const std::size_t size = values.size() * size_of(values.dtype());
    return size == 0 || std::memcmp(values.data(), zeros.data(), size) == 0;
  });
}

}  // namespace

std::vector<std::string> seeds() {
  std::vector<std::string> all;
  const std::vector<std::string> small{"tied", "columns", "expanded", "wide", "scalar", "empty"};
  all.emplace_back(ip::internal::as_text(ip::Encoder().dumps_parameters(new_model(), small)));
  for (const auto& [step, count] : {std::pair{1U, 40U}, {3U, 60U}, {17U, 50U}, {6570U, 66'000U}}) {
    const ip::StateDict model = new_model();
    ip::Encoder encoder;
    encoder.dumps_parameters(model);
    change(model, step, count);
    all.emplace_back(ip::internal::as_text(encoder.dumps_parameters(model)));
  }
  return all;
}

void parse(std::string_view input) {
  ip::Bytes message(ip::internal::as_bytes(input));
  ip::internal::stamp_update(message);
  const ip::StateDict model = new_model();
  try {
    ip::Decoder().load_parameters(model, message);
  } catch (const ip::LoadError&) {
    if (!is_all_zeros(model)) std::abort();
    throw;
  }
}
