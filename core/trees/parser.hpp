#pragma once

#include <span>
#include <string_view>

#include "core/trees/column_names.hpp"
#include "core/trees/tree_arrays.hpp"

namespace gptape {

// Reads infix, calls and Polish notation into postfix order, on all cores.
TreeArrays parse(std::span<const std::string_view> texts, const ColumnNames& names,
                 Variables variables = Variables::kAuto, DialectName dialect_name = DialectName::kStandard);

}  // namespace gptape
