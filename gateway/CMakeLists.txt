# sandgate_layer(NAME USES LAYER... [LIBRARIES LIBRARY...])
#
# One library for each folder. A folder may include only from the layers that it USES, and from
# theirs; .ci/layers.py checks that against these lines.
function(sandgate_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LIBRARIES")
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.cpp ${name}/*/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main/main\\.cpp$")
  list(TRANSFORM layer_USES PREPEND sandgate_)
  add_library(sandgate_${name} STATIC ${sources})
  target_link_libraries(sandgate_${name} PUBLIC ${layer_USES} PRIVATE ${layer_LIBRARIES})
  sandgate_compile_by_folder(sandgate_${name})
endfunction()

sandgate_layer(base USES common LIBRARIES PkgConfig::prometheus)
sandgate_layer(chat USES common)
sandgate_layer(http USES base LIBRARIES Boost::headers PkgConfig::curl PkgConfig::openssl
                                        PkgConfig::nghttp2 PkgConfig::systemd
                                        PkgConfig::zlib)
sandgate_layer(providers USES chat http router LIBRARIES PkgConfig::openssl PkgConfig::zlib
                                                         simdjson::simdjson)
sandgate_layer(execution USES executor credits http)
sandgate_layer(pipeline USES providers execution LIBRARIES nlohmann_json::nlohmann_json
                                                           PkgConfig::pcre2 PkgConfig::zlib)
sandgate_layer(api USES pipeline)
sandgate_layer(web USES pipeline LIBRARIES PkgConfig::cjose)
sandgate_layer(admin USES pipeline LIBRARIES PkgConfig::archive)
sandgate_layer(main USES api web admin)

set_source_files_properties(base/version.cpp PROPERTIES COMPILE_DEFINITIONS
                                                        SANDGATE_VERSION="${PROJECT_VERSION}")
sandgate_embed(sandgate_main openapi_files "${CMAKE_CURRENT_SOURCE_DIR}/main"
               "${CMAKE_CURRENT_SOURCE_DIR}/main/openapi.json")
sandgate_embed(sandgate_pipeline pipeline_scripts "${CMAKE_CURRENT_SOURCE_DIR}/pipeline"
               "${CMAKE_CURRENT_SOURCE_DIR}/pipeline/editor.py")
sandgate_embed(sandgate_execution remote_scripts "${CMAKE_CURRENT_SOURCE_DIR}/execution/remote"
               "${CMAKE_CURRENT_SOURCE_DIR}/execution/remote/remote_files.py")

include(web/Web.cmake)

add_executable(sandgate main/main.cpp)
target_link_libraries(sandgate PRIVATE sandgate_main CLI11::CLI11)
# It takes the place of malloc, which the sanitizers need for themselves.
if(NOT SANDGATE_SANITIZE)
  find_library(mimalloc_LIBRARY mimalloc REQUIRED)
  target_link_libraries(sandgate PRIVATE ${mimalloc_LIBRARY})
endif()
install(TARGETS sandgate)
