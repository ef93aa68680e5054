phpperf_module(doctor USES session sampler php proc profile base)
