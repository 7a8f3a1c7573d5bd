package dev.slotrun.base;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatIOException;

import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.io.InputStream;
import org.junit.jupiter.api.Test;

class CheckedStreamTest {
    private static InputStream expecting(String wanted, String given) {
        return new CheckedStream(
                new ByteArrayInputStream(given.getBytes(UTF_8)),
                Sha256.hex(wanted),
                wanted.length(),
                early -> new IOException(early ? "short" : "other"));
    }

    @Test
    void theRightContentPasses() {
        assertThat(expecting("whole", "whole")).hasContent("whole");
        assertThat(expecting("", "")).isEmpty();
    }

    @Test
    void otherContentFailsBeforeItsLastByteIsHad() {
        assertThatIOException()
                .isThrownBy(() -> expecting("whole", "who").readNBytes(5))
                .withMessage("short");
        assertThatIOException()
                .isThrownBy(() -> expecting("whole", "whale").readNBytes(5))
                .withMessage("other");
        assertThatIOException()
                .isThrownBy(() -> expecting("whole", "wholes").readNBytes(5))
                .withMessage("other");
    }
}
