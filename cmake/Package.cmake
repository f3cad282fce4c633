# What `cmake --install` adds to the two programs, and the .deb that `cpack` makes.
set(config "${PROJECT_SOURCE_DIR}/config")
install(FILES "${config}/sandgate.toml" "${config}/sandgate.service" "${config}/sandgate.apparmor"
              "${config}/nginx.conf" DESTINATION share/sandgate)
install(DIRECTORY "${PROJECT_SOURCE_DIR}/docs" DESTINATION share/doc/sandgate)

# The package's settings are the defaults, with the service's two places filled in.
file(READ "${config}/sandgate.toml" settings)
string(REGEX REPLACE "\n# data = [^\n]*" "\ndata = \"/var/lib/sandgate/data\"" settings
                     "${settings}")
string(REGEX REPLACE "\n# master_key_file = [^\n]*"
                     "\nmaster_key_file = \"/etc/sandgate/keys/master.key\"" settings "${settings}")
file(WRITE "${PROJECT_BINARY_DIR}/debian/sandgate.toml" "${settings}")
set(package_list "${PROJECT_SOURCE_DIR}/.ci/packages.txt")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${config}/sandgate.toml"
                                       "${package_list}")

set(only_in_package COMPONENT service EXCLUDE_FROM_ALL)
install(FILES "${PROJECT_BINARY_DIR}/debian/sandgate.toml" DESTINATION /etc/sandgate
        ${only_in_package})
install(FILES "${config}/debian/environment" DESTINATION /etc/sandgate
        PERMISSIONS OWNER_READ OWNER_WRITE ${only_in_package})
install(FILES "${config}/sandgate.service" DESTINATION lib/systemd/system ${only_in_package})

file(STRINGS "${package_list}" runtimes REGEX "^sandbox ")
list(TRANSFORM runtimes REPLACE "^sandbox +([^ ]+).*" "\\1")
list(JOIN runtimes ", " runtimes)

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};sandgate;ALL;/"
                                 "${PROJECT_BINARY_DIR};sandgate;service;/")
set(CPACK_INSTALL_DEFAULT_DIRECTORY_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ
                                                GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The Sandgate authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "AI gateway with prepaid credits and a code sandbox")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "One endpoint and one balance for every model. The code that a model writes
runs in an isolated sandbox.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION net)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# procps has the /bin/kill that the unit reloads with.
set(CPACK_DEBIAN_PACKAGE_DEPENDS
    "adduser, ca-certificates, git, g++, nodejs, npm, procps, ${runtimes}")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA "${config}/debian/conffiles" "${config}/debian/postinst"
                                       "${config}/debian/prerm" "${config}/debian/postrm")
include(CPack)
