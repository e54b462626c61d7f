// Everything that a plugin or a host needs. Include this header, not the ones that it includes.
#pragma once

// It comes first, so that a wrong flag gives one error.
#include "ironpickle/reflect/build_flags.hpp"

// The rest may come in any order.
#include "ironpickle/adapters/containers.hpp"
#include "ironpickle/adapters/standard.hpp"
#include "ironpickle/core/check_members.hpp"
#include "ironpickle/core/closure.hpp"
#include "ironpickle/core/free_function.hpp"
#include "ironpickle/core/layer.hpp"
#include "ironpickle/core/record_of.hpp"
#include "ironpickle/core/tensor.hpp"
#include "ironpickle/core/user_data.hpp"
#include "ironpickle/found/reflection.hpp"
#include "ironpickle/messages/archive.hpp"
#include "ironpickle/messages/connection.hpp"
#include "ironpickle/messages/parameters.hpp"
#include "ironpickle/messages/serialize.hpp"
#include "ironpickle/messages/stored_fields.hpp"
#include "ironpickle/messages/streams.hpp"
#include "ironpickle/plugins/plugin.hpp"
#include "ironpickle/plugins/reload.hpp"
#include "ironpickle/reflect/adapter.hpp"
#include "ironpickle/reflect/declare.hpp"
#include "ironpickle/reflect/error.hpp"
#include "ironpickle/reflect/type.hpp"
#include "ironpickle/reflect/virtuals.hpp"
