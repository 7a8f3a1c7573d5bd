package dev.slotrun.relay;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.slotrun.Json;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import org.junit.jupiter.api.Test;

class ValueTest {
    private static final String LONG = "\uFEFF [ " + "{ \"é \\\\\" : \"a \\\" ]\" } ,\r\n".repeat(5000) + "1e999 ]\n";

    private static String streamed(String text) throws IOException {
        byte[] bytes = text.getBytes(UTF_8);
        var out = new ByteArrayOutputStream();
        new Value(bytes.length, () -> new ByteArrayInputStream(bytes)).writeTo(out);
        return out.toString(UTF_8);
    }

    @Test
    void aStreamedValueReadsAsAParsedOneDoes() throws IOException {
        assertThat(streamed(LONG)).isEqualTo(Json.parse(LONG).toString());
    }

    @Test
    void aValueThatWasCutShortIsNotPassedOffAsWhole() {
        assertThatThrownBy(() -> streamed(LONG.substring(0, LONG.length() - 2))).hasMessageContaining("damaged");
        assertThatThrownBy(() -> streamed("[1,")).hasMessageContaining("damaged");
    }
}
