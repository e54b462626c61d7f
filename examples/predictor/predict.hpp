// What both hosts do with a model file.
#pragma once

#include <iostream>
#include <ironpickle/ironpickle.hpp>

namespace ip = ironpickle;

struct Request {
  std::string path;
  ip::Trust trust;
  std::vector<float> input;
};

inline Request parse_request(const std::vector<std::string>& words) {
  if (words.size() < 3) throw std::invalid_argument("arguments: MODEL.ipk DIGEST-OR-KEY NUMBER...");
  Request request{words[0], ip::Trust{words[1]}, {}};
  for (std::size_t i = 2; i != words.size(); ++i) request.input.push_back(std::stof(words[i]));
  return request;
}

inline void predict(const ip::Archive& archive, const Request& request) {
  const auto model = archive.load<std::shared_ptr<ip::Layer>>({.trust = request.trust});
  if (!model) throw std::runtime_error("the file holds no model");
  const ip::Tensor x = ip::Tensor::of({std::ssize(request.input)}, request.input);
  const ip::Tensor y = (*model)(x).contiguous();
  for (const float value : y.values<float>()) std::cout << std::hexfloat << value << ' ';
  std::cout << '\n';
}
