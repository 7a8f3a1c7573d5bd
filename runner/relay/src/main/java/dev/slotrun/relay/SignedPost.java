package dev.slotrun.relay;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.CREATE_NEW;
import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import dev.slotrun.base.Durable;
import dev.slotrun.base.TrustedPaths;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.Base64;
import java.util.Optional;
import java.util.UUID;
import javax.crypto.Mac;
import org.apache.commons.io.function.Uncheck;
import org.apache.commons.io.input.CloseShieldInputStream;
import org.jspecify.annotations.Nullable;

/** One POST, signed as Standard Webhooks says. The signature comes before the body, so that waits in a file with no name. */
final class SignedPost {
    static final Duration PATIENCE = Duration.ofSeconds(15);
    /** By which a receiver says that it wants no more. */
    static final String GONE = "the receiver answered 410";

    private final CallbackHosts hosts;
    private final Path scratch;
    private @Nullable HttpClient client;

    SignedPost(CallbackHosts hosts, Path scratch) {
        this.hosts = hosts;
        this.scratch = scratch;
    }

    /** Returns why it was not taken, in words that quote nothing of the reply. */
    @TrustedPaths(TrustedPaths.Reason.OWN)
    Optional<String> send(String url, String id, Durable.Content body) {
        try (FileChannel file = FileChannel.open(
                scratch.resolve(Durable.DRAFT + UUID.randomUUID()), CREATE_NEW, READ, WRITE, DELETE_ON_CLOSE)) {
            hosts.require(url);
            var out = new BufferedOutputStream(Channels.newOutputStream(file));
            body.writeTo(out);
            out.flush();
            String time = Long.toString(Instant.now().getEpochSecond());
            HttpRequest request = HttpRequest.newBuilder(URI.create(url))
                    .timeout(PATIENCE)
                    .header("Content-Type", "application/json")
                    .header("User-Agent", "Slotrun")
                    .header("webhook-id", id)
                    .header("webhook-timestamp", time)
                    .header("webhook-signature", "v1," + sign(id + "." + time + ".", file))
                    .POST(HttpRequest.BodyPublishers.fromPublisher(
                            HttpRequest.BodyPublishers.ofInputStream(() -> CloseShieldInputStream.wrap(
                                    Channels.newInputStream(Uncheck.get(() -> file.position(0))))),
                            file.size()))
                    .build();
            HttpResponse<InputStream> reply = client().send(request, HttpResponse.BodyHandlers.ofInputStream());
            // Unread, so that no receiver can make it long or slow.
            reply.body().close();
            return reply.statusCode() / 100 == 2
                    ? Optional.empty()
                    : Optional.of("the receiver answered " + reply.statusCode());
        } catch (IOException unsent) {
            return Optional.of(
                    "it could not be sent (%s)".formatted(unsent.getClass().getSimpleName()));
        } catch (RuntimeException unsendable) {
            return Optional.of(String.valueOf(unsendable.getMessage()));
        } catch (InterruptedException _) {
            Thread.currentThread().interrupt();
            return Optional.of("the service is stopping");
        }
    }

    private String sign(String prefix, FileChannel file) throws IOException {
        Mac mac = hosts.newMac();
        mac.update(prefix.getBytes(UTF_8));
        ByteBuffer piece = ByteBuffer.allocate(16 << 10);
        for (file.position(0); file.read(piece.clear()) >= 0; ) {
            mac.update(piece.flip());
        }
        return Base64.getEncoder().encodeToString(mac.doFinal());
    }

    /** It follows no redirect and takes no proxy, so it reaches only what is listed. */
    private synchronized HttpClient client() {
        if (client == null) {
            client = HttpClient.newBuilder()
                    .version(HttpClient.Version.HTTP_1_1)
                    .proxy(HttpClient.Builder.NO_PROXY)
                    .build();
        }
        return client;
    }
}
