package dev.slotrun.relay.internal.node;

import static dev.slotrun.relay.Failure.Kind.FAILED;
import static dev.slotrun.relay.Failure.Kind.PERMANENT;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import dev.langchain4j.http.client.HttpClient;
import dev.langchain4j.http.client.HttpClientBuilder;
import dev.langchain4j.http.client.HttpRequest;
import dev.langchain4j.http.client.SuccessfulHttpResponse;
import dev.langchain4j.http.client.sse.ServerSentEventListener;
import dev.langchain4j.http.client.sse.ServerSentEventParser;
import dev.slotrun.Json;
import dev.slotrun.relay.Failure;
import dev.slotrun.relay.internal.plan.Provider;
import java.net.URI;
import java.net.http.HttpHeaders;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.time.Instant;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeParseException;
import java.util.Optional;
import java.util.concurrent.CancellationException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;

/**
 * Carries the provider library's requests. The library's own transport drops the headers of an error, so it cannot
 * honour {@code Retry-After}, and it cannot be cancelled. This one repeats a request when the providers' own clients
 * do: twice, after a lost connection, a timeout, or the status 408, 409, 429 or 5xx.
 */
final class ProviderHttp implements HttpClient, HttpClientBuilder {
    private static final int TRIES = 3;
    private static final Duration FIRST_WAIT = Duration.ofMillis(500);
    private static final Duration CONNECT_TIMEOUT = Duration.ofSeconds(15);
    private static final Duration REQUEST_TIMEOUT = Duration.ofMinutes(10);
    private static final long LONGEST_BODY = 4 << 20;

    /** A shorter key is a placeholder. */
    private static final int SHORTEST_KEY = 8;

    /** HTTP/1.1, because small local servers stumble over the offer to upgrade. It follows no redirect with the key. */
    private static final java.net.http.HttpClient CLIENT = java.net.http.HttpClient.newBuilder()
            .version(java.net.http.HttpClient.Version.HTTP_1_1)
            .connectTimeout(CONNECT_TIMEOUT)
            .build();

    private final Provider provider;
    private final String key;
    private final Deadline deadline;
    private final AttemptLog log;
    private JsonNode lastReply = MissingNode.getInstance();

    ProviderHttp(Provider provider, String key, Deadline deadline, AttemptLog log) {
        this.provider = provider;
        this.key = key;
        this.deadline = deadline;
        this.log = log;
    }

    /** As it came, for the stop reasons that the library has no name for. */
    JsonNode lastReply() {
        return lastReply;
    }

    @Override
    public SuccessfulHttpResponse execute(HttpRequest request) {
        for (int tries = 1; ; tries++) {
            try {
                return accept(send(request));
            } catch (AttemptFailed failed) {
                Duration left = deadline.remaining();
                Duration wait = failed.retryAfter.isPositive() ? failed.retryAfter : backoff(tries);
                if (failed.kind != FAILED || tries == TRIES || wait.compareTo(left) >= 0) {
                    throw failed;
                }
                log.line("%s; asking again in %s".formatted(failed.reason(), Deadline.seconds(wait)));
                deadline.sleep(wait);
            }
        }
    }

    private HttpResponse<String> send(HttpRequest request) {
        URI address = URI.create(request.url());
        var post = java.net.http.HttpRequest.newBuilder(address)
                .POST(java.net.http.HttpRequest.BodyPublishers.ofString(request.body()));
        request.headers().forEach((name, values) -> values.forEach(value -> post.header(name, value)));
        Duration limit = deadline.atMost(REQUEST_TIMEOUT);
        var reply = CLIENT.sendAsync(
                post.build(), HttpResponse.BodyHandlers.limiting(HttpResponse.BodyHandlers.ofString(), LONGEST_BODY));
        try (var _ = deadline.cancellation().onCancel(() -> reply.cancel(true))) {
            return reply.get(limit.toNanos(), TimeUnit.NANOSECONDS);
        } catch (TimeoutException error) {
            throw new AttemptFailed(
                    FAILED, "%s did not answer in %s".formatted(provider.label(), Deadline.seconds(limit)));
        } catch (ExecutionException error) {
            if (String.valueOf(error.getCause()).contains("exceeds capacity")) {
                throw new AttemptFailed(
                        Failure.Kind.REJECTED,
                        "the reply is over the limit of %d bytes; it must be shorter".formatted(LONGEST_BODY));
            }
            throw new AttemptFailed(
                    FAILED,
                    "cannot reach %s at %s (%s); check %s and that the server is up"
                            .formatted(provider.label(), address.getHost(), error.getCause(), provider.urlVariable()));
        } catch (CancellationException error) {
            throw AttemptFailed.interrupted();
        } catch (InterruptedException error) {
            Thread.currentThread().interrupt();
            throw AttemptFailed.interrupted();
        } finally {
            reply.cancel(true);
        }
    }

    private SuccessfulHttpResponse accept(HttpResponse<String> response) {
        int status = response.statusCode();
        lastReply = parse(response.body());
        JsonNode error = lastReply.path("error");
        if (status / 100 == 2 && (error.isMissingNode() || error.isNull())) {
            return SuccessfulHttpResponse.builder()
                    .statusCode(status)
                    .headers(response.headers().map())
                    .body(response.body())
                    .build();
        }
        // OpenAI reports an empty account as 429 too, and waiting does not fill it.
        boolean outOfCredit = error.path("code").asText().equals("insufficient_quota");
        boolean passing = response.headers()
                .firstValue("x-should-retry")
                .map("true"::equals)
                .orElse(status / 100 == 2
                        || status == 408
                        || status == 409
                        || status >= 500
                        || (status == 429 && !outOfCredit));
        Duration retryAfter = retryAfter(response.headers()).orElse(Duration.ZERO);
        String hint = switch (status) {
            case 401, 403 -> "; check " + provider.keyVariable();
            case 301, 302, 307, 308, 404 -> "; check the model's name and " + provider.urlVariable();
            default -> retryAfter.isPositive() ? "; it asks for a wait of " + Deadline.seconds(retryAfter) : "";
        };
        String detail = error.path("message").asText(response.body()).strip();
        // A server may quote the key that it refuses.
        detail = key.length() < SHORTEST_KEY ? detail : detail.replace(key, "***");
        throw new AttemptFailed(
                passing ? FAILED : PERMANENT,
                "%s answered %d: %s%s".formatted(provider.label(), status, detail, hint),
                retryAfter);
    }

    private static JsonNode parse(String body) {
        try {
            return Json.parse(body).as(JsonNode.class);
        } catch (IllegalArgumentException notJson) {
            return MissingNode.getInstance();
        }
    }

    private static Optional<Duration> retryAfter(HttpHeaders headers) {
        return headers.firstValue("retry-after-ms")
                .flatMap(value -> duration(value, 1))
                .or(() -> headers.firstValue("retry-after")
                        .flatMap(value -> duration(value, 1000).or(() -> timeUntil(value))));
    }

    private static Optional<Duration> duration(String number, int unitMillis) {
        return number.matches("\\d{1,9}(\\.\\d+)?")
                ? Optional.of(Duration.ofMillis((long) Math.ceil(Double.parseDouble(number) * unitMillis)))
                : Optional.empty();
    }

    private static Optional<Duration> timeUntil(String date) {
        try {
            Instant then = ZonedDateTime.parse(date, DateTimeFormatter.RFC_1123_DATE_TIME)
                    .toInstant();
            return Optional.of(Duration.between(Instant.now(), then)).filter(Duration::isPositive);
        } catch (DateTimeParseException unreadable) {
            return Optional.empty();
        }
    }

    /** With jitter, so that runs that were turned away together do not all come back together. */
    private static Duration backoff(int tries) {
        double millis = FIRST_WAIT.toMillis() * Math.pow(2, tries - 1);
        return Duration.ofMillis((long) (millis * ThreadLocalRandom.current().nextDouble(0.75, 1)));
    }

    @Override
    public void execute(HttpRequest request, ServerSentEventParser parser, ServerSentEventListener listener) {
        throw new UnsupportedOperationException("agents do not stream");
    }

    @Override
    public Duration connectTimeout() {
        return CONNECT_TIMEOUT;
    }

    @Override
    public HttpClientBuilder connectTimeout(Duration libraryDefault) {
        return this;
    }

    @Override
    public Duration readTimeout() {
        return REQUEST_TIMEOUT;
    }

    @Override
    public HttpClientBuilder readTimeout(Duration libraryDefault) {
        return this;
    }

    @Override
    public HttpClient build() {
        return this;
    }
}
