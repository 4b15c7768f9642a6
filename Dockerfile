# For the worker, the archiver and the console. It has no in-process model, so set CHARTSIEVE_MODEL_URLS.
FROM python:3.11-slim
WORKDIR /build
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY src src
# The sentence encoder is fetched now, so that a worker needs no way out of the hospital's network.
ENV CHARTSIEVE_ENCODER=/encoder
RUN pip install --no-cache-dir --constraint constraints.txt '.[ocr]' \
    && python -c "from huggingface_hub import snapshot_download as get; \
get('Xenova/all-MiniLM-L6-v2', allow_patterns=['tokenizer.json', 'onnx/model.onnx', 'onnx/model_quantized.onnx'], local_dir='/encoder')" \
    && chmod -R a+rX /encoder \
    && useradd --system --uid 10001 chartsieve \
    && install --directory --owner chartsieve --mode 700 /data /heads

USER 10001
WORKDIR /data
ENV CHARTSIEVE_DATA_DIR=/data
ENTRYPOINT ["chartsieve"]
CMD ["worker"]
