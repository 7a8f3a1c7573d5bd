package dev.slotrun.models;

import static dev.slotrun.models.ModelException.Kind.FAILED;
import static dev.slotrun.models.ModelException.Kind.PERMANENT;
import static dev.slotrun.models.ModelException.Kind.REJECTED;
import static dev.slotrun.models.Provider.OPENAI;
import static dev.slotrun.models.Stage.KEY;
import static dev.slotrun.models.Stage.answer;
import static dev.slotrun.models.Stage.chunk;
import static dev.slotrun.models.Stage.event;
import static dev.slotrun.models.Stage.events;
import static dev.slotrun.models.Stage.finish;
import static dev.slotrun.models.Stage.says;
import static dev.slotrun.models.Stage.send;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import com.sun.net.httpserver.HttpHandler;
import java.io.IOException;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

/** Providers that are busy, broke, silent or endless. */
class FailuresTest {
    @AutoClose
    private final Stage stage = new Stage();

    private String text(HttpHandler... answers) {
        return stage.chat(OPENAI, answers).say("Go.").text();
    }

    private ModelException failure(HttpHandler... answers) {
        return catchThrowableOfType(ModelException.class, () -> text(answers));
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            529|{'type':'error','error':{'type':'overloaded_error','message':'Overloaded'}}
            200|data: {'type':'error','error':{'type':'overloaded_error','message':'Overloaded'}}
            200|{'error':{'code':429,'message':'limited upstream'}}
            429|{'code':'token_quota_exceeded','message':'Tokens per minute limit exceeded'}
            502|<html>Bad Gateway</html>
            429|{'error':{'code':'rate_limit_exceeded','message':'Add a payment method at /account/billing'}}
            429|[{'error':{'message':'You exceeded your current quota, please check your plan and billing details.','details':[{'violations':[{'quotaId':'GenerateRequestsPerMinutePerProjectPerModel'}]}]}}]
            """)
    void aBusyProviderIsAskedUntilTheDeadline(int status, String body) {
        stage.time = Duration.ofMinutes(3);
        ModelException failed = failure(answer(status, body));
        assertThat(failed.kind()).isEqualTo(FAILED);
        assertThat(failed).hasMessageContaining("timeout_seconds");
        assertThat(stage.remaining()).isBetween(Duration.ZERO, Duration.ofSeconds(30));
        assertThat(stage.waits.subList(0, 6)).isSorted().allMatch(wait -> wait.toMillis() >= 375);
        assertThat(stage.waits).allMatch(wait -> wait.toSeconds() <= 30).hasSameSizeAs(stage.notes);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            429|{'error':{'code':'insufficient_quota'}}
            429|{'error':{'type':'insufficient_quota','code':null}}
            200|data: {'error':{'type':'insufficient_quota'}}
            429|{'error':{'code':'credit_balance_exhausted'}}
            429|{'error':{'code':'project_spend_limit_exceeded'}}
            429|{'error':{'code':'organization_usage_limit_exceeded'}}
            429|{'error':{'code':'billing_not_active'}}
            429|{'error':{'type':'exceeded_current_quota_error'}}
            429|{'error':{'type':'rate_limit_error','details':{'error_code':'enforced_spend_limit_reached'}}}
            400|{'error':{'type':'invalid_request_error','message':'Your credit balance is too low'}}
            429|{'error':{'code':'1113','message':'Insufficient balance or no resource package'}}
            429|[{'error':{'details':[{'violations':[{'quotaId':'GenerateRequestsPerDayPerProjectPerModel'}]}]}}]
            429|{'error':{'code':'429','message':'RateLimitError: You exceeded your current quota'}}
            429|{'error':{'code':'quota_exceeded'}}
            402|{'error':{'message':'pay'}}
            """)
    void anExhaustedQuotaIsNeverAskedAgain(int status, String body) {
        ModelException failed = failure(answer(status, body, "x-should-retry", "true"));
        assertThat(failed.kind()).isEqualTo(PERMANENT);
        assertThat(failed).hasMessageContaining("quota is used up");
        assertThat(stage.requests).hasSize(1);
    }

    @Test
    void aRequestLargerThanTheRateIsNeverAskedAgain() {
        ModelException failed = failure(answer(
                429, "{'error':{'code':'rate_limit_exceeded','message':'Request too large for gpt-4o: Limit 30000'}}"));
        assertThat(failed.kind()).isEqualTo(PERMANENT);
        assertThat(failed).hasMessageContaining("send less text");
        assertThat(stage.requests).hasSize(1);
    }

    @Test
    void aWaitIsAsLongAsTheProviderAsks() {
        assertThat(text(
                        answer(429, "", "Retry-After", "7"),
                        answer(503, "", "retry-after-ms", "8000"),
                        answer(429, "[{'error':{'details':[{'retryDelay':'58s'}]}}]"),
                        says("1")))
                .isEqualTo("1");
        assertThat(stage.waits).extracting(Duration::toSeconds).containsExactly(7L, 8L, 58L);
        assertThat(failure(answer(429, "", "Retry-After", "3600")).retryAfter()).hasHours(1);
    }

    @Test
    void aWrongRequestIsNotSentAgainAndNoRedirectIsFollowed() {
        for (int status : List.of(307, 400, 401, 404)) {
            ModelException failed = failure(answer(status, "{'message':'no'}", "Location", "/elsewhere"));
            assertThat(failed.kind()).isEqualTo(PERMANENT);
            assertThat(failed).hasMessageStartingWith("openai answered " + status);
        }
        assertThat(failure(answer(500, "", "x-should-retry", "false")).kind()).isEqualTo(PERMANENT);
        assertThat(stage.requests).hasSize(5);
    }

    @Test
    void noKeyIsShownHoweverItIsQuoted() {
        String escaped = KEY.replace("/", "\\/");
        ModelException failed = failure(
                answer(503, "{'detail':'%s'}".formatted(escaped)),
                answer(503, "x".repeat(720) + KEY + "x".repeat(2000)),
                events(finish("error"), "{'error':'%s'}".formatted(KEY)),
                answer(401, "{'error':{'message':'wrong key %s'}}".formatted(escaped)));
        assertThat(failed).hasMessage("openai answered 401: wrong key ***; check OPENAI_API_KEY");
        assertThat(stage.notes).hasSize(3).allMatch(note -> note.contains("***") && !note.contains("sk-"));
    }

    @Test
    void aServerThatRefusesAFieldOfStreamingIsAskedWithoutItFromThenOn() {
        Chat chat = stage.chat(
                OPENAI,
                answer(422, "{'message':{'detail':[{'type':'extra_forbidden','loc':['body','stream_options']}]}}"),
                answer(400, "{'error':{'message':'Your organization must be verified to stream this model.'}}"),
                says("1"),
                answer(400, "{'error':{'message':'no stream for you'}}"));
        assertThat(chat.say("Go.").text()).isEqualTo("1");
        assertThatThrownBy(() -> chat.say("More.")).hasMessageContaining("no stream for you");
        assertThat(stage.requests)
                .extracting(
                        each -> each.body().has("stream") + " " + each.body().has("stream_options"))
                .containsExactly("true true", "true false", "false false", "false false");
        assertThat(stage.notes).hasSize(2);
    }

    @ParameterizedTest
    @ValueSource(strings = {"\n", "\r\n", "\r"})
    void aStreamMayHaveCommentsAndAnyLineEnds(String end) {
        String body =
                "\uFEFF: PROCESSING\n\nevent: chunk\nid: 1\ndata:{'choices':\n: between\ndata: [{'delta':{'content':'é'}}]}\n\n"
                        + "data:\n\n" + event("{'choices':[{'index':1,'delta':{'content':'other'}}]}") + "data: "
                        + finish("stop");
        assertThat(text(answer(200, body.replace("\n", end)))).isEqualTo("é");
    }

    @Test
    void aStreamThatBreaksStartsAnewAndNothingOfItIsKept() {
        String begun = event(chunk("{'content':'1'}"));
        HttpHandler hangsUp = exchange -> {
            answer(200, begun).handle(exchange);
            throw new IOException("hang up");
        };
        assertThat(text(hangsUp, answer(200, begun + "data: {'choi"), says("2")))
                .isEqualTo("2");
        assertThat(failure(answer(
                        200,
                        "{'choices':[{'finish_reason':'stop','message':{'content':'12'},"
                                + "'error':{'code':502,'message':'it hung up'}}]}")))
                .hasMessage("openai broke off its reply: it hung up");
        assertThat(stage.requests).hasSize(6);
    }

    @Test
    void whatIsNotAReplyIsNamed() {
        for (String body : List.of("<html>", "", "{'not':'a reply'}", "data: nonsense\n\n")) {
            assertThat(failure(answer(200, body))).hasMessageContainingAll("cannot read the answer", "OPENAI_BASE_URL");
        }
    }

    @Test
    void aServerThatDoesNotAnswerIsGivenTimeToRestart() {
        assertThat(failure(_ -> {
                    throw new IOException("hang up");
                }))
                .hasMessageContaining("cannot reach openai at 127.0.0.1");
        assertThat(stage.waits).hasSize(5);
        assertThat(stage.requests).hasSize(6);
    }

    @Test
    void silenceHasALimit() {
        stage.longestSilence = Duration.ofMillis(100);
        assertThat(failure(exchange -> {
                    answer(200, event(chunk("{'content':'1'}"))).handle(exchange);
                    LockSupport.parkNanos(TimeUnit.MINUTES.toNanos(1));
                }))
                .hasMessage("openai sent nothing for 0.1 s");
    }

    @Test
    void aStopHangsUpSoThatTheProviderStopsToo() throws InterruptedException {
        var hungUp = new CountDownLatch(1);
        assertThatThrownBy(() -> text(exchange -> {
                    answer(200, ": ping\n\n").handle(exchange);
                    stage.cancellation().cancel();
                    try {
                        while (true) {
                            send(exchange, ": ping\n\n");
                            LockSupport.parkNanos(5_000_000);
                        }
                    } finally {
                        hungUp.countDown();
                    }
                }))
                .hasMessage("stopped");
        assertThat(hungUp.await(30, TimeUnit.SECONDS)).isTrue();
    }

    @Test
    void aReplyIsBoundedByWhatItHoldsAndNotByItsWrapping() {
        String large = "x".repeat(64 << 10);
        for (String piece : List.of(event(chunk("{'content':'%s'}".formatted(large))), "data: " + large, large)) {
            ModelException failed = failure(answer(200, piece.repeat(65)));
            assertThat(failed.kind()).isEqualTo(REJECTED);
            assertThat(failed).hasMessageContaining("over the limit of 4194304 bytes");
        }
        String padded = event("{'obfuscation':'%s','choices':[{'delta':{'content':'1'}}]}".formatted(large));
        assertThat(text(answer(200, padded.repeat(65) + event(finish("stop"))))).isEqualTo("1".repeat(65));
    }
}
