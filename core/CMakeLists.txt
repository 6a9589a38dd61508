add_library(gptape_core STATIC
  cpu/cpu_backend.cpp
  cpu/interpreter.cpp
  cpu/kernels.cpp
  cpu/linearizer.cpp
  data/dataset_builder.cpp
  data/selection.cpp
  data/tree_masks.cpp
  evaluator.cpp
  fitting/fit.cpp
  fitting/fit_runner.cpp
  fitting/fit_tape.cpp
  memory_budget.cpp
  operators/operators.cpp
  operators/scalar.cpp
  queue.cpp
  reference/reference.cpp
  reference/self_check.cpp
  scoring/metrics.cpp
  scoring/passes.cpp
  scoring/rank_table.cpp
  scoring/runner.cpp
  spearman.cpp
  tape/compiler.cpp
  tape/disassembler.cpp
  tape/sharing.cpp
  tape/subtree_choice.cpp
  tape/subtree_graph.cpp
  trees/clamp.cpp
  trees/column_names.cpp
  trees/dialect.cpp
  trees/formulas.cpp
  trees/lexer.cpp
  trees/parser.cpp
  trees/population.cpp)
target_link_libraries(gptape_core
  PUBLIC absl::flat_hash_map absl::strings fmt::fmt hwy::hwy TBB::tbb
  PRIVATE hwy::hwy_contrib OpenSSL::Crypto ${sleef_LIBRARY} ${xxhash_LIBRARY})

# The SIMD targets for which there are SLEEF functions, and a portable one.
target_compile_definitions(gptape_core PUBLIC
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
set_source_files_properties(cpu/kernels.cpp cpu/linearizer.cpp
  PROPERTIES COMPILE_OPTIONS "-fopenmp-simd;-fno-trapping-math;-Wno-psabi")
