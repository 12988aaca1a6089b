version: 1
target: sm_90
description: For NVIDIA's H100 and H200. Its times say nothing about an MI355X.
shapes:
- when: {m: 4, n: 2880, k: 512}
  template: kernels/sm90/resident.cu
  parameters: {rows: 8, columns: 16, teams: 4, crews: 4, a_ahead: 1, b_ahead: 1}
- when: {m: 16, n: 2112, k: 7168}
  template: kernels/sm90/resident.cu
  parameters: {rows: 16, columns: 144, split: 8, teams: 1, crews: 2, a_ahead: 4, b_ahead: 3, int8: true}
- when: {m: 32, n: 2880, k: 512}
  template: kernels/sm90/resident.cu
  parameters: {rows: 16, columns: 48, teams: 4, crews: 4, a_ahead: 1, b_ahead: 1}
- when: {m: 32, n: 4096, k: 512}
  template: kernels/sm90/resident.cu
  parameters: {rows: 16, columns: 64, teams: 4, crews: 4, a_ahead: 1, b_ahead: 1}
- when: {m: 64, n: 7168, k: 2048}
  template: kernels/sm90/resident.cu
  parameters: {rows: 64, columns: 128, split: 2, teams: 1, crews: 1, a_ahead: 3, b_ahead: 3, int8: true}
- when: {m: 256, n: 3072, k: 1536}
  template: kernels/sm90/resident.cu
  parameters: {rows: 64, columns: 192, split: 2, teams: 1, crews: 1, int8: true}
fallback:
  template: kernels/sm90/warp_split.cu
