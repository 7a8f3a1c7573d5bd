package dev.slotrun.internal.run;

import static dev.slotrun.internal.run.LogEnds.KEPT_AT_EACH_END;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.LogListener;
import dev.slotrun.Outcome;
import java.util.Arrays;
import java.util.Random;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class LogCaptureTest {
    @ParameterizedTest
    @ValueSource(ints = {0, 5, KEPT_AT_EACH_END + 1, 2 * KEPT_AT_EACH_END, 2 * KEPT_AT_EACH_END + 1, 13_000_000})
    void keepsBothEndsHoweverTheChunksFall(int length) {
        Random random = new Random(length);
        StringBuilder text = new StringBuilder();
        random.ints(length, 'a', 'z').forEach(text::appendCodePoint);
        byte[] bytes = text.toString().getBytes(UTF_8);
        LogCapture capture = new LogCapture(LogListener.NONE);

        for (int at = 0, end; at < length; at = end) {
            end = Math.min(length, at + random.nextInt(70_000));
            capture.onLog(LogListener.Stream.STDOUT, Arrays.copyOfRange(bytes, at, end));
        }

        int omitted = length - 2 * KEPT_AT_EACH_END;
        if (omitted > 0) {
            text.replace(KEPT_AT_EACH_END, length - KEPT_AT_EACH_END, "\n[" + omitted + " bytes left out]\n");
        }
        Outcome.Log log = capture.finish(LogListener.Stream.STDOUT);
        assertThat(log.equals(new Outcome.Log(text.toString(), length, omitted > 0)))
                .isTrue();
    }
}
