# The release of each dependency that a build takes where no installed copy serves: the name of its
# folder, the address of its archive, that file's SHA-256, and its folders of headers.
set(release_boost boost-1.88.0
  https://github.com/boostorg/boost/releases/download/boost-1.88.0/boost-1.88.0-cmake.tar.xz
  f48b48390380cfb94a629872346e3a81370dc498896f16019ade727ab72eb1ec libs/*/include libs/numeric/*/include)
set(release_cereal cereal-1.3.2
  https://github.com/USCiLab/cereal/archive/refs/tags/v1.3.2.tar.gz
  16a7ad9b31ba5880dac55d62b5d6f243c3ebc8d46a3514149e56b5e7ea81f85f include)
set(release_dlpack dlpack-1.0
  https://github.com/dmlc/dlpack/archive/refs/tags/v1.0.tar.gz
  f8cfdcb634ff3cf0e3d9a3426e019e1c6469780a3b0020c9bc4ecc09cf9abcb1 include)
set(release_googletest googletest-release-1.12.1
  https://github.com/google/googletest/archive/refs/tags/release-1.12.1.tar.gz
  81964fe578e9bd7c94dfdb09c8e4d6e6759e19967e397dbea48d1c10e45d0df2 google*/include)
set(release_sodium libsodium-1.0.22-RELEASE
  https://github.com/jedisct1/libsodium/archive/refs/tags/1.0.22-RELEASE.tar.gz
  5838bb0c3da6148c24ebe531d1ed1297de9a87aea77d426bcd99f289e681631c src/libsodium/include)
set(release_xxhash xxHash-0.8.3
  https://github.com/Cyan4973/xxHash/archive/refs/tags/v0.8.3.tar.gz
  aae608dfe8213dfd05d909a57718ef82f30722c392344583d3f39050c7f29a80 .)

# Sets `source` to the unpacked release, and `headers` to one folder with all its headers. If it
# cannot be had, it adds a paragraph to `unavailable`.
#
# The folder $IRONPICKLE_SOURCES stands in for the network. It may hold the archive, under any name,
# or the unpacked folder.
function(ironpickle_fetch_release name packages)
  list(POP_FRONT release_${name} release address sha256)
  set(work ${PROJECT_BINARY_DIR}/releases/${release})
  set(headers ${work}/headers)
  set(source ${work}/${release})
  set(local "$ENV{IRONPICKLE_SOURCES}")

  if(local AND IS_DIRECTORY "${local}/${release}")
    file(REAL_PATH ${local}/${release} source)
  elseif(NOT EXISTS ${work}/ready)
    set(archive "")
    if(local)
      file(GLOB candidates LIST_DIRECTORIES OFF ${local}/*)
      foreach(candidate IN LISTS candidates)
        file(SHA256 ${candidate} found)
        if(found STREQUAL sha256)
          set(archive ${candidate})
        endif()
      endforeach()
    endif()
    if(NOT archive)
      message(STATUS "Downloading ${address}")
      set(archive ${work}/archive)
      file(DOWNLOAD ${address} ${archive} STATUS status TLS_VERIFY ON INACTIVITY_TIMEOUT 60)
      list(POP_FRONT status failed cause)
      if(NOT failed)
        file(SHA256 ${archive} found)
        string(COMPARE NOTEQUAL ${found} ${sha256} failed)
        set(cause "\"It is not the file that is pinned\"")
      endif()
      if(failed)
        string(APPEND unavailable " ${name}: ${packages}\n   ${address}: ${cause}\n")
        return(PROPAGATE source headers unavailable)
      endif()
    endif()
    file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${work})
    file(REMOVE ${work}/archive)
  endif()

  if(NOT EXISTS ${work}/ready)
    list(TRANSFORM release_${name} REPLACE "(.+)" "${source}/\\1/*")
    file(GLOB entries ${release_${name}})
    file(COPY ${entries} DESTINATION ${headers})
    file(TOUCH ${work}/ready)
  endif()
  message(STATUS "Using ${release}: ${source}")
  return(PROPAGATE source headers)
endfunction()
