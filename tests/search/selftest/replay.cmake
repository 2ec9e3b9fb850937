# Checks that a schedule is the same alone, in a new process, as it was among others.

execute_process(COMMAND ${SEARCH} --schedules 40 --digests OUTPUT_VARIABLE together)
foreach(seed RANGE 31 40)
  execute_process(COMMAND ${SEARCH} churn --seed ${seed} --schedules 1 --digests
    OUTPUT_VARIABLE alone)
  string(REGEX MATCH "churn, seed ${seed}: digest [0-9a-f]+" digest "${alone}")
  if(NOT digest OR NOT together MATCHES "${digest}")
    message(FATAL_ERROR "Seed ${seed} ran differently alone:\n${alone}")
  endif()
endforeach()

# The command that a report ends with must print the same report.
foreach(name dekker_acq_rel_add lost_wakeup sweep_finds_a_leak null_pointer)
  execute_process(COMMAND ${SEARCH} ${name} --no-expect OUTPUT_VARIABLE first)
  if(NOT first MATCHES "^(FAILED .*\nreplay: [^\n]* (${name} --replay [^\n]*)\n)")
    message(FATAL_ERROR "${name} printed no report:\n${first}")
  endif()
  set(report "${CMAKE_MATCH_1}")
  separate_arguments(arguments UNIX_COMMAND "${CMAKE_MATCH_2}")
  execute_process(COMMAND ${SEARCH} ${arguments} OUTPUT_VARIABLE again RESULT_VARIABLE status)
  string(FIND "${again}" "${report}" position)
  if(NOT position EQUAL 0 OR NOT status EQUAL 1)
    message(FATAL_ERROR "${name} replayed differently:\n${first}\n${again}")
  endif()
endforeach()
