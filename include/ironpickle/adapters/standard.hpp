// Adapters for the standard library's types that fit no kind: random engines and
// distributions, bitsets, valarrays, atomics, locks, error codes and exception pointers.
//
// Each is a partial specialisation, so a file that does not use it does not compile it, and a
// user's own adapter for the type takes its place.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <exception>
#include <map>
#include <string>
#include <system_error>
#include <variant>
#include <vector>

#include "ironpickle/adapters/class_name.hpp"
#include "ironpickle/adapters/engine_state.hpp"
#include "ironpickle/reflect/adapter.hpp"
#include "ironpickle/reflect/error.hpp"

namespace ironpickle {

namespace abi {

/// One of the standard library's, or one that this thread has as user data. Throws LoadError.
IRONPICKLE_API const std::error_category& find_error_category(const std::string& name);

/// "type", "what", and what else that type has. Empty for a null pointer.
using ExceptionFields = std::map<std::string, std::string>;
IRONPICKLE_API ExceptionFields fields_of_exception(const std::exception_ptr& exception);
IRONPICKLE_API std::exception_ptr exception_from(const ExceptionFields& fields);

}  // namespace abi

namespace detail {

template <class T>
concept StandardEngine =
    requires(T& engine) { engine.discard(1); } &&
    is_called<T>("std::", {"linear_congruential_engine", "mersenne_twister_engine",
                           "subtract_with_carry_engine", "philox_engine", "discard_block_engine",
                           "independent_bits_engine", "shuffle_order_engine"});

/// Those with a table are left out: reading one scales its weights again, which changes them.
template <class T>
concept StandardDistribution =
    requires { typename T::param_type; } &&
    is_called<T>("std::",
                 {"uniform_int_distribution", "uniform_real_distribution", "bernoulli_distribution",
                  "binomial_distribution", "negative_binomial_distribution",
                  "geometric_distribution", "poisson_distribution", "exponential_distribution",
                  "gamma_distribution", "weibull_distribution", "extreme_value_distribution",
                  "normal_distribution", "lognormal_distribution", "chi_squared_distribution",
                  "cauchy_distribution", "fisher_f_distribution", "student_t_distribution"});

template <class T>
concept StandardValarray =
    requires(T& values) { values.cshift(1); } && is_called<T>("std::", {"valarray"});

/// What these hold belongs to the threads or the machine of one process.
template <class T>
concept StandardStateless =
    (requires(T& lock) { lock.try_lock(); } || requires(T& waited) { waited.notify_all(); } ||
     requires(T& device) { device.entropy(); }) &&
    is_called<T>("std::", {"mutex", "recursive_mutex", "timed_mutex", "recursive_timed_mutex",
                           "shared_mutex", "shared_timed_mutex", "condition_variable",
                           "condition_variable_any", "random_device"});

template <class T>
concept StandardOnceFlag =
    requires(T& flag) { call_once(flag, std::terminate); } && is_called<T>("std::", {"once_flag"});

template <class T>
concept StandardBitset =
    requires(T& bits) { bits.to_ullong(); } && is_called<T>("std::", {"bitset"});

template <class T>
concept StandardAtomic = requires { T::is_always_lock_free; } && is_called<T>("std::", {"atomic"});

template <class T>
concept StandardAtomicFlag =
    requires(T& flag) { flag.test_and_set(); } && is_called<T>("std::", {"atomic_flag"});

}  // namespace detail

template <detail::StandardEngine T>
struct IRONPICKLE_LOCAL Adapter<T> {
  static std::string save(const T& engine) { return detail::state_of_engine(engine); }
  static T load(const std::string& state) { return detail::engine_from<T>(state); }
};

template <detail::StandardDistribution T>
struct IRONPICKLE_LOCAL Adapter<T> {
  static std::string save(const T& distribution) {
    std::string state = detail::state_of_engine(distribution);
    if (detail::read_state<T>(state) != distribution)
      throw SaveError("cannot save a distribution with a parameter that is not finite.");
    return state;
  }
  static T load(const std::string& state) {
    if (const std::optional<T> distribution = detail::read_state<T>(state)) return *distribution;
    throw Error("it is not a state of this kind of distribution, in this standard library");
  }
};

template <detail::StandardValarray T>
struct IRONPICKLE_LOCAL Adapter<T> {
  using Form = std::vector<typename T::value_type>;
  static Form save(const T& values) { return {begin(values), end(values)}; }
  static void load(T& values, const Form& form) {
    values.resize(form.size());
    std::copy(form.begin(), form.end(), begin(values));
  }
};

/// It lets such a type stand behind a pointer, or in a container.
template <detail::StandardStateless T>
struct IRONPICKLE_LOCAL Adapter<T> {
  static std::monostate save(const T& /*lock*/) { return {}; }
  static void load(T& /*lock*/, std::monostate /*nothing*/) {}
};

/// A new flag would run its function again, over the state that has been loaded. A flag cannot be
/// asked, but its bytes are zero until that has run.
template <detail::StandardOnceFlag T>
struct IRONPICKLE_LOCAL Adapter<T> {
  static bool save(const T& flag) {
    const std::array<char, sizeof(T)> unused{};
    return std::memcmp(static_cast<const void*>(&flag), unused.data(), sizeof(T)) != 0;
  }
  static void load(T& flag, bool has_run) {
    ::new (&flag) T();
    if (has_run) call_once(flag, [] {});
  }
};

/// The highest bit comes first. The size may change, as long as no set bit is lost.
template <detail::StandardBitset T>
struct IRONPICKLE_LOCAL Adapter<T> {
  static std::string save(const T& bits) { return bits.to_string(); }
  static void load(T& bits, const std::string& digits) {
    const std::size_t first = std::min(digits.find_first_not_of('0'), digits.size());
    if (digits.size() - first > bits.size() || digits.find_first_not_of("01") != std::string::npos)
      throw Error("expected at most " + std::to_string(bits.size()) + " binary digits");
    bits.reset();
    for (std::size_t i = first; i != digits.size(); ++i)
      bits[digits.size() - 1 - i] = digits[i] == '1';
  }
};

template <detail::StandardAtomic T>
struct IRONPICKLE_LOCAL Adapter<T> {
  static typename T::value_type save(const T& atomic) { return atomic.load(); }
  static void load(T& atomic, typename T::value_type value) { atomic.store(std::move(value)); }
};

template <detail::StandardAtomicFlag T>
struct IRONPICKLE_LOCAL Adapter<T> {
  static bool save(const T& flag) { return flag.test(); }
  static void load(T& flag, bool is_set) { is_set ? void(flag.test_and_set()) : flag.clear(); }
};

template <class T>
  requires std::is_same_v<T, std::error_code> || std::is_same_v<T, std::error_condition>
struct IRONPICKLE_LOCAL Adapter<T> {
  using Form = std::pair<std::string, int>;
  static Form save(const T& code) { return {code.category().name(), code.value()}; }
  static T load(const Form& form) { return T(form.second, abi::find_error_category(form.first)); }
};

template <class T>
  requires std::is_same_v<T, std::exception_ptr>
struct IRONPICKLE_LOCAL Adapter<T> {
  static auto save(const T& exception) { return abi::fields_of_exception(exception); }
  static T load(const abi::ExceptionFields& fields) { return abi::exception_from(fields); }
};

}  // namespace ironpickle
