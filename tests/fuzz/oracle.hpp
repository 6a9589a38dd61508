#pragma once

#include "core/trees/column_names.hpp"
#include "core/trees/population.hpp"

namespace gptape::test {

const ColumnNames& fuzzed_columns();

// Aborts unless the tape and the CPU back end agree with the reference on each valid tree, and a fit harms none.
void hold_against_reference(const Population& population, bool is_float32);

}  // namespace gptape::test
