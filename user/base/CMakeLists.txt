phpperf_module(base USES Threads::Threads m resolv PACKAGES libxxhash)
