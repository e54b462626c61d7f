# ironpickle_install_library_flags(<include folder>) installs library_flags.hpp.
#
# The flags can reach the library in ways that no check at configure time would see, such as a parent
# project's generator expression. So the answer is read from the library that was built.
function(ironpickle_install_library_flags folder)
  set(header ${PROJECT_BINARY_DIR}/installed/$<CONFIG>/library_flags.hpp)
  install(CODE "
    file(READ [[${PROJECT_SOURCE_DIR}/include/ironpickle/reflect/library_flags.hpp]] text)
    file(STRINGS [[$<TARGET_FILE:ironpickle>]] found REGEX [[IRONPICKLE_DETAIL_INSTALLED_FOR [0-9]$]])
    if(found MATCHES [[(IRONPICKLE_DETAIL_INSTALLED_FOR [0-9])]])
      string(APPEND text \"\\n#define \${CMAKE_MATCH_1}\\n\")
    endif()
    file(CONFIGURE OUTPUT [[${header}]] CONTENT \"\${text}\" @ONLY)")
  install(FILES ${header} DESTINATION ${folder}/ironpickle/reflect)
endfunction()
