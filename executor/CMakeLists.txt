# The library is the gateway's side. local/process/ is the subprocess, which carries runtime/ inside it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
file(GLOB process_sources CONFIGURE_DEPENDS local/process/*.cpp)
file(GLOB preload_sources CONFIGURE_DEPENDS local/preload/*.cpp)
list(REMOVE_ITEM sources ${process_sources} ${preload_sources})
add_library(sandgate_executor STATIC ${sources})
target_link_libraries(
  sandgate_executor
  PUBLIC sandgate_common
  PRIVATE PkgConfig::archive PkgConfig::openssl)
set(libraries "${CMAKE_CURRENT_SOURCE_DIR}/libraries")
sandgate_embed(sandgate_executor runtime_recipe "${libraries}" "${libraries}/build_runtime.py"
               "${libraries}/requirements.lock")

add_executable(sandgate-executor ${process_sources})
target_link_libraries(sandgate-executor PRIVATE sandgate_executor PkgConfig::seccomp)
file(GLOB_RECURSE runtime_files CONFIGURE_DEPENDS runtime/*)
list(FILTER runtime_files EXCLUDE REGEX "/__pycache__/")
sandgate_embed(sandgate-executor runtime_files "${CMAKE_CURRENT_SOURCE_DIR}/runtime"
               ${runtime_files})

# A rule of its own keeps the build's flags, such as a sanitizer's, out of users' programs.
set(preload "${CMAKE_CURRENT_BINARY_DIR}/preload.so")
add_custom_command(
  OUTPUT "${preload}"
  COMMAND "${CMAKE_CXX_COMPILER}" -O2 -s -shared -fPIC -Wl,--as-needed -o "${preload}"
          ${preload_sources}
  DEPENDS ${preload_sources})
sandgate_embed(sandgate-executor guest_files "${CMAKE_CURRENT_BINARY_DIR}" "${preload}")

# Whatever builds the gateway builds its executor.
cmake_language(DEFER DIRECTORY "${PROJECT_SOURCE_DIR}" CALL add_dependencies sandgate
               sandgate-executor)
install(TARGETS sandgate-executor DESTINATION libexec/sandgate)
