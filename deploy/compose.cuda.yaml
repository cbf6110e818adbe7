# Puts the replicas on GPUs: docker compose -f compose.yaml -f compose.cuda.yaml up
# They share GPU 0, unless GPU_1 and GPU_2 name others.
services:
  kiln-1:
    build: {target: cuda}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ["${GPU_1:-0}"], capabilities: [gpu]}]

  kiln-2:
    build: {target: cuda}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, device_ids: ["${GPU_2:-0}"], capabilities: [gpu]}]
