#!/bin/sh
# Builds a release archive and a .deb for this machine's architecture into $DIST.
set -eu
cd "$(dirname "$0")/.."
DIST=${DIST:-dist}
NFPM=$(command -v nfpm || echo "go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0")

if tag=$(git describe --tags --match 'v[0-9]*' 2>/dev/null); then
	VERSION=${tag#v}
else
	VERSION=0.0.0+git$(git log -1 --format=%cd.%h --date=format:%Y%m%d)
fi
ARCH=$(go env GOARCH)
name=gogpu_${VERSION}_linux_$ARCH
STAGE=$DIST/$name
export VERSION ARCH STAGE

rm -rf "$STAGE"
# Without cgo, the binary does not depend on the builder's version of glibc.
CGO_ENABLED=0 go build -buildvcs=true -ldflags='-s -w' -o "$STAGE/bin/gogpu" ./cmd/gogpu
go run ./packaging/manual "$STAGE/share"
mkdir -p "$STAGE/share/doc/gogpu"
cp -R README.md LICENSE docs "$STAGE/share/doc/gogpu"
chmod -R u=rwX,go=rX "$STAGE"

tar -czf "$STAGE.tar.gz" --owner=0 --group=0 -C "$DIST" "$name"
$NFPM package --config packaging/nfpm.yaml --packager deb --target "$DIST"
rm -rf "$STAGE"
