phpperf_module(doctor USES sink session sampler php proc profile base)
