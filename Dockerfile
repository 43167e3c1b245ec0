# Serves the model that is mounted at /model, from the small install. See docs/serving.md.
FROM python:3.13-slim AS build
WORKDIR /source
COPY . .
# What a followed model needs, as in --build-arg EXTRA="scikit-learn==1.7.2".
ARG EXTRA=""
RUN python -m venv --without-pip /opt/acqenv \
    && pip --python /opt/acqenv install --no-cache-dir --no-compile --requirement requirements-serving.txt $EXTRA \
    && pip --python /opt/acqenv install --no-cache-dir --no-compile --no-deps .

FROM python:3.13-slim
COPY --from=build /opt/acqenv /opt/acqenv
ENV PATH="/opt/acqenv/bin:$PATH"
USER nobody
WORKDIR /code
EXPOSE 8000
ENTRYPOINT ["acqenv", "serve", "/model", "--host", "0.0.0.0", "--allow-host", "localhost"]
