package dev.slotrun.app.cluster;

import dev.slotrun.temporal.TemporalSettings;
import java.nio.file.Path;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine.Option;

/** How {@code serve} and {@code worker} reach Temporal. */
final class TemporalOptions {
    private static final String API_KEY = "TEMPORAL_API_KEY";

    @Option(names = "--temporal", paramLabel = "HOST:PORT", description = "Run Relays on this Temporal cluster.")
    private @Nullable String address;

    @Option(names = "--temporal-namespace", paramLabel = "NAME", description = "Default: default.")
    private @Nullable String namespace;

    @Option(names = "--temporal-task-queue", paramLabel = "NAME", description = "Default: slotrun.")
    private @Nullable String taskQueue;

    @Option(names = "--temporal-tls", description = "Use TLS. The next three, or " + API_KEY + ", imply it.")
    private boolean tls;

    @Option(names = "--temporal-ca", paramLabel = "FILE", description = "The authority to trust. Default: the JDK's.")
    private @Nullable Path authority;

    @Option(names = "--temporal-cert", paramLabel = "FILE", description = "This client's certificate, in PEM.")
    private @Nullable Path certificate;

    @Option(names = "--temporal-key", paramLabel = "FILE", description = "Its private key, in PEM (PKCS #8).")
    private @Nullable Path key;

    boolean anyIsGiven() {
        return tls
                || Stream.of(address, namespace, taskQueue, authority, certificate, key)
                        .anyMatch(Objects::nonNull);
    }

    TemporalSettings settings(StoreOption store) {
        if (address == null || !store.isGiven()) {
            throw new IllegalArgumentException(
                    "running Relays on Temporal needs both --temporal HOST:PORT and --store URL");
        }
        String apiKey = Objects.toString(System.getenv(API_KEY), "").strip();
        return new TemporalSettings(
                address,
                name("--temporal-namespace", namespace, "default"),
                name("--temporal-task-queue", taskQueue, "slotrun"),
                tls || Stream.of(authority, certificate, key).anyMatch(Objects::nonNull)
                        ? new TemporalSettings.Tls(authority, certificate, key)
                        : null,
                apiKey.isEmpty() ? null : apiKey);
    }

    private static String name(String flag, @Nullable String typed, String otherwise) {
        if (typed != null && typed.isBlank()) {
            throw new IllegalArgumentException(flag + " is empty; give a name, or leave it out");
        }
        return typed == null ? otherwise : typed;
    }

    static void notice(String sentence) {
        System.err.println("slotrun: " + sentence);
    }
}
