// An installation adds IRONPICKLE_DETAIL_INSTALLED_FOR to its copy of this file: the standard
// library that its libironpickle was built for, as build_flags.hpp numbers them.
#pragma once
