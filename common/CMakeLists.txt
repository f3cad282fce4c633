file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(sandgate_common STATIC ${sources})
target_link_libraries(
  sandgate_common
  PUBLIC fmt::fmt Threads::Threads PkgConfig::sodium
  PRIVATE spdlog::spdlog nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus PkgConfig::sqlite
          PkgConfig::postgres PkgConfig::openssl PkgConfig::utf8proc ${cctz_LIBRARY}
          Boost::context)

file(GLOB_RECURSE migrations CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/migrations/*.sql")
sandgate_embed(sandgate_common migration_files "${PROJECT_SOURCE_DIR}/migrations" ${migrations})
