# Victims for the client's tests. Each takes the name of a situation as its first argument.
add_compile_options(-O1 -fno-builtin -Wno-infinite-recursion)

add_executable(client_faults faults.c)
target_link_libraries(client_faults PRIVATE pthread dl)
add_executable(client_trapping_heap trapping_heap.c)
add_executable(client_throws throws.cc)
add_library(client_constructor SHARED constructor.c)
add_library(client_plugin MODULE plugin.c)
add_executable(client_edges edges.c)
add_executable(client_matrix matrix.c)
add_executable(client_with_bad_library faults.c)
target_link_libraries(client_with_bad_library PRIVATE -Wl,--no-as-needed client_constructor)

add_executable(client_handlers handlers.c)
add_executable(client_state state.c)
add_executable(client_callbacks callbacks.cc)
foreach(program client_handlers client_state client_callbacks)
  target_link_libraries(${program} PRIVATE epitaph::client pthread)
endforeach()
target_include_directories(client_callbacks PRIVATE ${PROJECT_SOURCE_DIR})

add_executable(client_state_archive state.c)
add_executable(client_state_static state.c)
target_link_libraries(client_state_archive PRIVATE epitaph::client_static)
target_link_libraries(client_state_static PRIVATE epitaph::client_static -static)

# Tests link these for themselves. Here they get the project's warnings and linters.
set(examples ${PROJECT_SOURCE_DIR}/docs/examples)
add_library(client_sources OBJECT plain.c portable.c snapshot.c ${examples}/flush.cc ${examples}/ledger.c)
target_link_libraries(client_sources PRIVATE epitaph::client)

add_library(client_jni MODULE jni.cc)
target_link_libraries(client_jni PRIVATE epitaph_jni pthread dl)
add_library(client_jni_api MODULE jni_api.c)
target_link_libraries(client_jni_api PRIVATE epitaph_jni epitaph::client)
add_executable(client_embedder embedder.c)
target_link_libraries(client_embedder PRIVATE epitaph_jni pthread dl)
epitaph_jar(client_java OUTPUT ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/client.jar
            SOURCES Attach.java Churn.java Deaths.java Healthy.java Inlined.java JnaCrash.java
                    UsesApi.java
            CLASSPATH ${PROJECT_BINARY_DIR}/lib/epitaph.jar /usr/share/java/jna.jar
            DEPENDS epitaph_client_jar)

add_custom_target(client_crashers DEPENDS
  client_faults client_trapping_heap client_throws client_constructor client_handlers client_state
  client_callbacks client_state_archive client_state_static client_jni client_jni_api
  client_plugin client_edges client_matrix client_with_bad_library client_embedder client_java client_sources)
