FROM --platform=$BUILDPLATFORM node:26-slim AS build
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY . .
RUN npm run bundle

# The tests have no Docker engine and build this stage themselves (test/support/node/build-images.ts).
# They understand COPY --from=build, USER and ENTRYPOINT.
FROM gcr.io/distroless/nodejs26-debian13:nonroot
COPY --from=build /src/package.json /src/LICENSE /app/
COPY --from=build /src/dist/bin /app/dist/bin/
# Numeric, so that the kubelet can check runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["/nodejs/bin/node", "--max-semi-space-size=16", "--no-memory-reducer", "/app/dist/bin/remit.js"]
