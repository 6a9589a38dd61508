if(GPTAPE_CUDA)
  # For a project that needs 3.25, that version's module fails on a Toolkit without nvToolsExt, as all recent ones are.
  set(CMAKE_MINIMUM_REQUIRED_VERSION 3.24)
  find_package(CUDAToolkit 12.8)
endif()

if(NOT CUDAToolkit_FOUND)
  message(NOTICE "Building without CUDA (it needs Toolkit 12.8 or later): gptape will run on the CPU only")
  add_library(gptape_cuda STATIC no_cuda.cpp)
  target_link_libraries(gptape_cuda PUBLIC gptape_core)
  return()
endif()

# A release has machine code for each family of GPUs since Turing, and PTX for later ones. Any other build has it for
# this machine's GPUs or, where there are none, PTX that they all can compile.
if(GPTAPE_ALL_GPUS)
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80-real 86-real 89-real 90-real 100-real 120)
elseif(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND nvidia-smi --list-gpus RESULT_VARIABLE no_gpu OUTPUT_QUIET ERROR_QUIET)
  if(no_gpu)
    set(CMAKE_CUDA_ARCHITECTURES 75-virtual)
  else()
    set(CMAKE_CUDA_ARCHITECTURES native)
  endif()
endif()
set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
enable_language(CUDA)

set(CMAKE_CUDA_STANDARD 20)
set(CMAKE_CUDA_EXTENSIONS OFF)
set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)  # CMake 3.25.1 does not know the flag.

# Without a density, nvcc makes no jump tables.
set(nvcc_options --fmad=false --jump-table-density=0 --expt-relaxed-constexpr --extended-lambda)
add_compile_options("$<$<COMPILE_LANGUAGE:CUDA>:${nvcc_options}>")

add_library(gptape_cuda STATIC cuda_backend.cpp cuda_queue.cpp kernels/housekeeping.cu kernels/ranking.cu
  kernels/solver.cu)
target_link_libraries(gptape_cuda PUBLIC gptape_core PRIVATE CUDA::cudart_static)

# Each instance of a large kernel is compiled on its own, so that they build side by side.
function(add_kernel source type math)
  set(name ${source}_${type}_${math})
  add_library(${name} OBJECT kernels/${source}.cu)
  target_compile_definitions(${name} PRIVATE GPTAPE_TYPE=${type} GPTAPE_MATH=${math})
  target_link_libraries(gptape_cuda PRIVATE ${name})
endfunction()
add_kernel(interpreter float kAccurate)
add_kernel(interpreter float kFast)
add_kernel(interpreter double kAccurate)
add_kernel(linearizer float kAccurate)
add_kernel(linearizer double kAccurate)
