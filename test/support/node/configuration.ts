import type { PairFiles } from '../../../src/dev/pki.ts';
import { image } from './images.ts';
import { NODE_IP, POD_RANGE, SERVICE_RANGE } from './layout.ts';

export const containerdConfig = (cniFolder: string): string => `version = 2
[plugins."io.containerd.internal.v1.opt"]
  path = "/var/lib/containerd-opt"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${image('pause')}"
  # Without it, no pod starts where root lacks CAP_SYS_RESOURCE.
  restrict_oom_score_adj = true
  disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
  bin_dir = "/usr/lib/cni"
  conf_dir = "${cniFolder}"
`;

export const cniConfig = JSON.stringify({
  cniVersion: '1.0.0',
  name: 'pods',
  plugins: [
    {
      type: 'bridge',
      bridge: 'cni0',
      isGateway: true,
      hairpinMode: true,
      ipam: { type: 'host-local', subnet: POD_RANGE, gateway: NODE_IP, routes: [{ dst: SERVICE_RANGE }] },
    },
  ],
});

export const kubeletConfig = (caFile: string, serving: PairFiles): string =>
  JSON.stringify({
    apiVersion: 'kubelet.config.k8s.io/v1beta1',
    kind: 'KubeletConfiguration',
    containerRuntimeEndpoint: 'unix:///run/containerd/containerd.sock',
    oomScoreAdj: 0,
    // Check the host's kernel settings, and never write them.
    protectKernelDefaults: true,
    failSwapOn: false,
    // The host's disk may be nearly full, and an image that is collected cannot be pulled again.
    imageGCHighThresholdPercent: 100,
    evictionHard: { 'memory.available': '0%', 'nodefs.available': '0%', 'imagefs.available': '0%' },
    authentication: { x509: { clientCAFile: caFile } },
    tlsCertFile: serving.cert,
    tlsPrivateKeyFile: serving.key,
    volumePluginDir: '/var/lib/kubelet/volumeplugins',
    clusterDomain: 'cluster.local',
    clusterDNS: [NODE_IP],
    resolvConf: '',
    syncFrequency: '5s',
  });

export const corefile = (kubeconfig: string): string => `.:53 {
  bind ${NODE_IP}
  kubernetes cluster.local in-addr.arpa {
    kubeconfig ${kubeconfig} local
  }
}
`;
