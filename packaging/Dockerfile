# From the top of the tree: docker build -f packaging/Dockerfile -t phpperf .
FROM debian:12-slim AS build
COPY packaging/deps/build.txt /tmp/
RUN apt-get update && xargs apt-get install -y --no-install-recommends </tmp/build.txt
COPY . /src
RUN cmake -S /src -B /build -G Ninja && ninja -C /build phpperf && strip /build/phpperf

FROM debian:12-slim
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libbpf1 libcurl4 libdw1 \
        libelf1 libinih1 libjansson4 libmicrohttpd12 libncursesw6 libprotobuf-c1 libtinfo6 \
        libxxhash0 zlib1g \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /build/phpperf /usr/bin/phpperf
ENTRYPOINT ["/usr/bin/phpperf"]
CMD ["agent"]
