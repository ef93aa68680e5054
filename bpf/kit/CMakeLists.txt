foreach(object timer iterator)
  phpperf_bpf_object(${object} bpf/kit/${object}_port.h ${object}.bpf.c targets.bpf.c stacks.bpf.c
                     ../namespaces.bpf.c)
endforeach()
add_custom_target(kit_objects DEPENDS timer.bpf.o iterator.bpf.o)
