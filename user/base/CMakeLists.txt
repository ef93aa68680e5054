phpperf_module(base USES Threads::Threads m PACKAGES libxxhash)
