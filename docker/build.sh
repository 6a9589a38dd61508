# Builds the server into /result, with a script that installs the libraries that it needs. Arguments go to CMake.
set -eu
export DEBIAN_FRONTEND=noninteractive

apt-get update -qq
apt-get install -y -qq --no-install-recommends make
make -C /source packages
cmake -S /source -B /build -G Ninja "$@"
cmake --build /build --parallel "$(nproc)"
cmake --install /build --prefix /result --strip

# The packages' names differ from release to release.
libraries=$(objdump -p /result/bin/gptape-server | awk '$1 == "NEEDED" { print "*/" $2 }')
packages=$(set -f; dpkg-query --search $libraries | awk -F: '!/^diversion/ { print $1 }' | sort -u | xargs)
mkdir -p /result/share/gptape
cat > /result/share/gptape/install-libraries.sh <<END
set -eu
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages
apt-get clean
rm -rf /var/lib/apt/lists/*
END
