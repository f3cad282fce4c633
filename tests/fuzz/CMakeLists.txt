# A project of its own, because it needs clang and only the parsers' sources. ./run here builds it.
cmake_minimum_required(VERSION 3.25)
project(sandgate_fuzz LANGUAGES CXX)

cmake_path(SET root NORMALIZE "${PROJECT_SOURCE_DIR}/../..")
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
include("${root}/cmake/Embed.cmake")
find_package(fmt REQUIRED)
find_package(simdjson REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(zlib REQUIRED IMPORTED_TARGET zlib)
find_library(cctz_LIBRARY cctz REQUIRED)
find_library(csv_LIBRARY csv REQUIRED)

set(patterns
    common/clock common/crypto common/fd common/json* common/pricing common/result common/text
    common/ip_address common/unicode common/url
    common/event_loop common/fiber_stack common/waiting
    credits/allowance credits/amount credits/csv credits/ledger credits/people_list
    credits/records credits/topup_file
    executor/egress/policy executor/workspace/manifest executor/workspace/pack
    executor/workspace/paths
    gateway/api/chat_completions/* gateway/api/dialect/* gateway/api/messages/*
    gateway/api/responses/* gateway/api/embeddings/routes
    gateway/api/e2b/options gateway/execution/egress/substitution
    gateway/execution/remote/entry_line gateway/execution/remote/events
    gateway/http/envelopes gateway/http/gzip
    gateway/chat/* gateway/http/connection gateway/http/request gateway/http/wire
    gateway/providers/* gateway/providers/*/*
    router/* tests/fuzz/*)
set(sources "")
foreach(pattern IN LISTS patterns)
  file(GLOB matches CONFIGURE_DEPENDS "${root}/${pattern}.cpp")
  # The link below ignores missing symbols, so it would not notice a source that has moved.
  if(NOT matches)
    message(FATAL_ERROR "No source matches ${pattern}.cpp")
  endif()
  list(APPEND sources ${matches})
endforeach()
list(FILTER sources EXCLUDE REGEX "/gateway/providers/(calls|clouds)/")

add_executable(fuzzer ${sources})
sandgate_embed(fuzzer config_files "${root}/config" "${root}/config/models.json")
target_include_directories(fuzzer PRIVATE "${root}")
target_link_libraries(fuzzer PRIVATE fmt::fmt simdjson::simdjson PkgConfig::sodium PkgConfig::utf8proc
                                     PkgConfig::zlib ${cctz_LIBRARY} ${csv_LIBRARY})
target_compile_definitions(fuzzer PRIVATE _GLIBCXX_ASSERTIONS)
set(sanitize -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_compile_options(fuzzer PRIVATE ${sanitize} -O1 -gline-tables-only -ffunction-sections
                                      -fdata-sections -Wno-missing-field-initializers)
# These sources also hold code that no target calls, and that needs the rest of the program.
target_link_options(fuzzer PRIVATE ${sanitize} -no-pie LINKER:--gc-sections
                    LINKER:--unresolved-symbols=ignore-in-object-files)
