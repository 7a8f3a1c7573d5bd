package dev.slotrun.models.internal.transport;

import static dev.slotrun.models.internal.transport.Setback.Kind.BROKEN;
import static dev.slotrun.models.internal.transport.Setback.Kind.BUSY;
import static dev.slotrun.models.internal.transport.Setback.Kind.REFUSED;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.MissingNode;
import dev.slotrun.Json;
import java.time.Duration;
import java.time.Instant;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.time.format.DateTimeParseException;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A provider's error, and whether waiting can cure it. */
final class Refusal {
    /** In an error's codes. "Quota" alone says nothing: Gemini and Azure use the word for a minute's rate too. */
    private static final Pattern EXHAUSTED_CODE = Pattern.compile(
            "(?i)insufficient_(user_)?(quota|balance|credit|funds)|exceeded_current_quota|credit_balance|billing_"
                    + "|(spend|usage)_limit|budget_exceeded|arrearage|PerDay|PerMonth");

    private static final Pattern EXHAUSTED_MESSAGE = Pattern.compile(
            "(?i)insufficient (balance|credit|funds)|credit balance|(spend|spending) (limit|cap)|API usage limits"
                    + "|credits are depleted|used all available credits|budget has been exceeded|余额不足");

    /** These words mean an empty account only if nothing beside them points to a rate. */
    private static final Pattern SOME_QUOTA =
            Pattern.compile("(?i)exceeded your current quota|quota_(exceeded|exhausted)");

    private static final Pattern A_RATE = Pattern.compile("(?i)minute|second|retry in|try again|resource_exhausted");

    /** OpenAI's 429 for one request that is larger than a whole minute's allowance. */
    private static final Pattern LARGER_THAN_THE_RATE = Pattern.compile("(?i)request too large for ");

    private static final Pattern BUSY_CODE =
            Pattern.compile("(?i)overloaded|rate_limit|unavailable|resource_exhausted|\\b(429|503|529)\\b");
    private static final Pattern WRONG_REQUEST_CODE =
            Pattern.compile("(?i)invalid_request|authentication|permission|not_found|\\b(40[0-7]|413|422)\\b");

    private final Endpoint endpoint;
    private final int status;
    private final String body;
    private final JsonNode error;

    @FunctionalInterface
    interface Headers {
        @Nullable
        String get(String name);
    }

    Refusal(Endpoint endpoint, int status, String text) {
        this.endpoint = endpoint;
        this.status = status;
        JsonNode json = parse(text).orElse(MissingNode.getInstance());
        // Written anew, so that no escape hides a key from the mask.
        this.body = json.isMissingNode() ? text.strip() : json.toString();
        // Gemini wraps its error in a list, and Mistral in nothing.
        JsonNode holder = json.isArray() ? json.path(0) : json;
        this.error = holder.hasNonNull("error") ? holder.path("error") : holder;
    }

    static Optional<JsonNode> parse(String text) {
        try {
            return Optional.of(Json.parse(text).as(JsonNode.class));
        } catch (IllegalArgumentException notJson) {
            return Optional.empty();
        }
    }

    Setback setback(Headers headers) {
        JsonNode message = error.isTextual() ? error : error.path("message");
        String detail = message.isTextual() ? message.asText().strip() : body;
        String said = "%s %s: %s"
                .formatted(
                        endpoint.provider.label(),
                        status == 200 ? "broke off its reply" : "answered " + status,
                        detail);
        String codes = Stream.of("code", "type", "status", "error_code", "quotaId")
                .flatMap(name -> error.findValuesAsText(name).stream())
                .collect(Collectors.joining(" "));
        Duration retryAfter = retryAfter(headers);
        if (status == 402
                || (SOME_QUOTA.matcher(body).find() && !A_RATE.matcher(body).find() && retryAfter.isZero())
                || EXHAUSTED_CODE.matcher(codes).find()
                || EXHAUSTED_MESSAGE.matcher(detail).find()) {
            return new Setback(REFUSED, said + "; the account's quota is used up, so add credit or raise its limit");
        }
        if (LARGER_THAN_THE_RATE.matcher(detail).find()) {
            return new Setback(REFUSED, said + "; send less text, or raise the account's rate limit");
        }
        return new Setback(
                kind(codes, headers), said + remedy(), retryAfter, status == 400 || status == 422 ? body : "");
    }

    private Setback.Kind kind(String codes, Headers headers) {
        if (status == 200) {
            return BUSY_CODE.matcher(codes).find()
                    ? BUSY
                    : WRONG_REQUEST_CODE.matcher(codes).find() ? REFUSED : BROKEN;
        }
        String advice = headers.get("x-should-retry");
        boolean passing = advice != null
                ? advice.equals("true")
                : status == 408 || status == 409 || status == 429 || (status >= 500 && status != 501);
        return passing ? BUSY : REFUSED;
    }

    private String remedy() {
        return switch (status) {
            case 401, 403 -> "; check " + endpoint.keyVariable;
            case 407 ->
                "; check the user and password in " + (endpoint.proxy == null ? "HTTP_PROXY" : endpoint.proxy.variable);
            case 301, 302, 307, 308, 404 -> "; check the model's name and " + endpoint.provider.urlVariable();
            default -> "";
        };
    }

    private Duration retryAfter(Headers headers) {
        String after = String.valueOf(headers.get("retry-after"));
        return duration(String.valueOf(headers.get("retry-after-ms")), 1)
                .or(() -> duration(after, 1000))
                .or(() -> timeUntil(after))
                // Gemini says it in the body, as "58s".
                .or(() -> duration(error.findPath("retryDelay").asText().replace("s", ""), 1000))
                .orElse(Duration.ZERO);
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
}
