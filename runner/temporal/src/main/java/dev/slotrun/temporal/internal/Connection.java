package dev.slotrun.temporal.internal;

import static dev.slotrun.base.TrustedPaths.Reason.CALLERS;

import com.google.common.base.Throwables;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.relay.RelayException;
import dev.slotrun.temporal.TemporalSettings;
import dev.slotrun.temporal.internal.store.Documents;
import io.grpc.Status;
import io.grpc.StatusRuntimeException;
import io.grpc.netty.shaded.io.grpc.netty.GrpcSslContexts;
import io.grpc.netty.shaded.io.netty.handler.ssl.SslContext;
import io.grpc.netty.shaded.io.netty.handler.ssl.SslContextBuilder;
import io.temporal.api.workflowservice.v1.DescribeNamespaceRequest;
import io.temporal.client.WorkflowClient;
import io.temporal.client.WorkflowClientOptions;
import io.temporal.common.converter.DataConverter;
import io.temporal.common.converter.DefaultDataConverter;
import io.temporal.common.converter.JacksonJsonPayloadConverter;
import io.temporal.serviceclient.RpcRetryOptions;
import io.temporal.serviceclient.WorkflowServiceStubs;
import io.temporal.serviceclient.WorkflowServiceStubsOptions;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Objects;
import java.util.concurrent.TimeUnit;

/** The way to one namespace of a Temporal cluster. It connects when it is first used, and again after a break. */
public final class Connection implements AutoCloseable {
    /** Unlike Temporal's own, it lets a later release add fields while runs are in flight. */
    public static final DataConverter PAYLOADS = DefaultDataConverter.newDefaultInstance()
            .withPayloadConverterOverrides(new JacksonJsonPayloadConverter(Documents.MAPPER));

    private static final Duration PATIENCE = Duration.ofSeconds(10);

    private final TemporalSettings settings;
    private final WorkflowServiceStubs service;
    private final WorkflowClient client;

    public Connection(TemporalSettings settings) {
        this.settings = settings;
        var options = WorkflowServiceStubsOptions.newBuilder()
                .setTarget(settings.address())
                .setConnectionBackoffResetFrequency(Duration.ofSeconds(1))
                .setRpcRetryOptions(
                        RpcRetryOptions.newBuilder().setExpiration(PATIENCE).validateBuildWithDefaults());
        TemporalSettings.Tls tls = settings.tls();
        if (tls != null) {
            options.setSslContext(sslContext(tls));
        }
        String apiKey = settings.apiKey();
        if (apiKey != null) {
            options.addApiKey(() -> apiKey);
        }
        service = WorkflowServiceStubs.newServiceStubs(options.build());
        client = WorkflowClient.newInstance(
                service,
                WorkflowClientOptions.newBuilder()
                        .setNamespace(settings.namespace())
                        .setDataConverter(PAYLOADS)
                        .build());
    }

    @TrustedPaths(CALLERS)
    private static SslContext sslContext(TemporalSettings.Tls tls) {
        try {
            SslContextBuilder context = GrpcSslContexts.forClient();
            Path authority = tls.authority();
            if (authority != null) {
                context.trustManager(authority.toFile());
            }
            Path certificate = tls.certificate();
            if (certificate != null) {
                context.keyManager(
                        certificate.toFile(), Objects.requireNonNull(tls.key()).toFile());
            }
            return context.build();
        } catch (IOException | IllegalArgumentException error) {
            throw new IllegalArgumentException(
                    "cannot set up TLS for Temporal (%s); give readable PEM files, and the key as PKCS #8"
                            .formatted(error.getMessage()),
                    error);
        }
    }

    public WorkflowClient client() {
        return client;
    }

    public String taskQueue() {
        return settings.taskQueue();
    }

    public String name() {
        return "Temporal at " + settings.address();
    }

    /** Throws unless the namespace answers. */
    public void check() {
        try {
            var _ = service.blockingStub()
                    .withDeadlineAfter(PATIENCE.toMillis(), TimeUnit.MILLISECONDS)
                    .describeNamespace(DescribeNamespaceRequest.newBuilder()
                            .setNamespace(settings.namespace())
                            .build());
        } catch (StatusRuntimeException error) {
            throw unavailable(error);
        }
    }

    public RelayException unavailable(RuntimeException error) {
        String cause = Throwables.getRootCause(error).getMessage();
        String problem = switch (Status.fromThrowable(error).getCode()) {
            case NOT_FOUND ->
                "has no namespace '%s'; create it, or pass another --temporal-namespace"
                        .formatted(settings.namespace());
            case UNAUTHENTICATED, PERMISSION_DENIED ->
                "refuses this client (%s); check TEMPORAL_API_KEY or the certificate".formatted(cause);
            default -> "does not answer (%s); check that it runs, its address and TLS".formatted(cause);
        };
        return new RelayException(RelayException.Reason.UNAVAILABLE, name() + " " + problem, error);
    }

    @Override
    public void close() {
        service.shutdownNow();
    }
}
