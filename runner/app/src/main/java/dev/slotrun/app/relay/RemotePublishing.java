package dev.slotrun.app.relay;

import dev.slotrun.base.JsonText;
import dev.slotrun.base.Reopener;
import dev.slotrun.base.TrustedPaths;
import dev.slotrun.base.UntrustedTree;
import dev.slotrun.relay.RelayException;
import dev.slotrun.relay.Relays;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** {@code relay publish --server}. The service compiles the scripts and installs their packages, so no runner starts here. */
final class RemotePublishing {
    private static final String TOKEN = "WORKSPACE_API_TOKEN";
    private static final int LONGEST_REPLY = 32 << 20;

    private final String server;
    private final HttpRequest.Builder request = HttpRequest.newBuilder();

    RemotePublishing(String url, @Nullable String user) {
        server = url.strip().replaceFirst("/+$", "");
        if (!server.matches("https?://[^\\s/@?#]+(/[^\\s?#]*)?")) {
            throw new IllegalArgumentException(
                    "--server must be the service's address, like http://127.0.0.1:8080, with no password in it");
        }
        String token =
                System.getenv().getOrDefault(TOKEN, "").replace("\uFEFF", "").strip();
        if (!token.matches("[ -~]*")) {
            throw new IllegalArgumentException(TOKEN + " has a character that no token has; copy it again");
        }
        if (!token.isEmpty()) {
            request.header("Authorization", "Bearer " + token);
        }
        if (user != null) {
            request.header("X-User-ID", user);
        }
    }

    @TrustedPaths(TrustedPaths.Reason.OWN)
    void publish(Path folder) throws IOException, InterruptedException {
        Path scratch = Files.createTempDirectory("slotrun-publish-");
        try {
            Path archive = scratch.resolve("relay.tar.gz");
            String id;
            try (OutputStream out = Files.newOutputStream(archive)) {
                id = Relays.pack(folder, scratch, out);
            }
            // So that a refusal of the token comes before the archive goes, and is not lost in a broken pipe.
            request.expectContinue(true)
                    .uri(URI.create(server + RunJson.url(id)))
                    .header("Content-Type", "application/gzip")
                    .timeout(Duration.ofHours(1))
                    .PUT(HttpRequest.BodyPublishers.ofFile(archive));
            send(folder);
        } finally {
            UntrustedTree.remove(scratch, Reopener.NONE);
        }
    }

    private void send(Path folder) throws IOException, InterruptedException {
        int status;
        byte[] body;
        // It follows no redirect, which would take the token elsewhere.
        try (HttpClient client = HttpClient.newBuilder()
                .version(HttpClient.Version.HTTP_1_1)
                .connectTimeout(Duration.ofSeconds(30))
                .build()) {
            HttpResponse<InputStream> reply = client.send(request.build(), HttpResponse.BodyHandlers.ofInputStream());
            status = reply.statusCode();
            try (InputStream in = reply.body()) {
                body = in.readNBytes(LONGEST_REPLY);
            }
        } catch (IOException error) {
            throw new IOException(
                    "no whole reply from %s (%s); check the address and the service, and publish again"
                            .formatted(server, error),
                    error);
        }
        if (status != 200 && status != 201) {
            throw refusal(status, new String(body, StandardCharsets.UTF_8));
        }
        Map<String, Object> release = recordIn(body);
        Session.announce(folder, status == 201, release);
    }

    private Map<String, Object> recordIn(byte[] body) throws IOException {
        try {
            Map<String, Object> release = JsonText.readObject(body);
            if (release.containsKey("version") && release.containsKey("hash")) {
                return release;
            }
        } catch (IOException notJson) {
            // Said below.
        }
        throw new IOException(server + " does not answer as Slotrun does; check the address");
    }

    private RelayException refusal(int status, String text) {
        String remedy = switch (status) {
            case 401 -> "\nSet " + TOKEN + " to the service's token.";
            case 301, 302, 307, 308, 404, 405 ->
                "\nCheck the address, and that the service is of this release or a later one.";
            default -> "";
        };
        return new RelayException(
                status < 500 ? RelayException.Reason.INVALID : RelayException.Reason.STORAGE,
                "%s answered %d: %.20000s%s"
                        .formatted(server, status, Progress.printable(text).strip(), remedy));
    }
}
