#!/usr/bin/env bash
# Puts llama.cpp and SmolLM2-135M-Instruct (Apache-2.0, 270 MB) in the folder given.
set -euo pipefail
rigs=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1" && cd "$1"
[ -x llama/bin/llama-server ] || micromamba create -q -y -p "$PWD/llama" -c conda-forge 'llama.cpp=*=cpu*'
[ -f smol.gguf ] && exit
python3 -m venv convert
convert/bin/pip install -q huggingface_hub gguf numpy
convert/bin/hf download HuggingFaceTB/SmolLM2-135M-Instruct config.json tokenizer.json tokenizer_config.json model.safetensors --local-dir smol
convert/bin/python "$rigs/togguf.py" smol smol.part
mv smol.part smol.gguf
