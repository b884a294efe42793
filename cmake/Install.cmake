# `cmake --install` and the .deb. The program looks for its helper, samples and examples beside its real file, so that
# lies in a folder of its own, and bin/ has a link. All links are relative, so the whole tree can be moved.
set(private lib/passlens)
set(resources ${PROJECT_SOURCE_DIR}/resources)

function(passlens_install_link target link)
  cmake_path(GET link PARENT_PATH folder)
  cmake_path(RELATIVE_PATH target BASE_DIRECTORY ${folder})
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/links/${folder})
  file(CREATE_LINK ${target} ${PROJECT_BINARY_DIR}/links/${link} SYMBOLIC)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/links/${folder}/ DESTINATION ${folder})
endfunction()

# Libraries from outside the system's folders, such as conda's, must be found after installation too.
set_target_properties(passlens passlens-layout PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS passlens passlens-layout DESTINATION ${private})
passlens_install_link(${private}/passlens bin/passlens)
foreach(folder samples examples)
  install(DIRECTORY ${resources}/${folder} DESTINATION share/passlens)
  passlens_install_link(share/passlens/${folder} ${private}/${folder})
endforeach()

install(FILES ${resources}/desktop/passlens.desktop DESTINATION share/applications)
install(FILES ${resources}/desktop/passlens.xml DESTINATION share/mime/packages)
install(FILES ${resources}/desktop/passlens.1 DESTINATION share/man/man1)
install(FILES ${resources}/icons/passlens.svg DESTINATION share/icons/hicolor/scalable/apps)
install(FILES README.md CHANGELOG.md DESTINATION share/doc/passlens)
install(DIRECTORY docs examples DESTINATION share/doc/passlens)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME passlens)
set(CPACK_PACKAGE_CONTACT "PassLens")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "IR inspector and pass debugger for .tflite and .circle models")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "Tells which pass, operator or back end made an on-device neural network\nwrong, slow or large.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION devel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# These are loaded at run time, so no tool can find them: Graphviz's layout, Qt's platforms, WebP and TIFF, sounds,
# and a font.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "graphviz, qt6-qpa-plugins, qt6-image-formats-plugins, libsndfile1, fonts-dejavu-core")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "fonts-inter, libvulkan1, mesa-vulkan-drivers | vulkan-icd")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++, cmake, libfmt-dev")
include(CPack)
