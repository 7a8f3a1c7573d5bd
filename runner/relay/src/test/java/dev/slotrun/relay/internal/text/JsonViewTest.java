package dev.slotrun.relay.internal.text;

import static org.assertj.core.api.Assertions.assertThat;

import dev.slotrun.Json;
import java.util.List;
import net.jqwik.api.ForAll;
import net.jqwik.api.Property;
import net.jqwik.api.constraints.IntRange;
import org.junit.jupiter.api.Test;

class JsonViewTest {
    private static String whole(String json) {
        return ((ValueText.Lookup.Found) ValueText.at(Json.parse(json), new Reference(null, false, List.of()))).text();
    }

    @Property(seed = "5", tries = 30)
    void noBorderBetweenPiecesChangesAText(@ForAll @IntRange(max = 30) int shift) {
        Json text = Json.parse('"' + "x".repeat(shift) + "é\\n😀\\ud83d\\ude00\\\\\\\"\\/".repeat(6000) + '"');
        assertThat(new JsonView(text).text(0)).isEqualTo(text.as(String.class));
    }

    @Property(seed = "5", tries = 50)
    void depthChangesNothing(@ForAll @IntRange(max = 70) int depth, @ForAll @IntRange(max = 200) int length) {
        String deep = "[{\"a\":".repeat(depth) + '"' + "]".repeat(length) + '"' + ",\"b\":[]},1]".repeat(depth);
        String twice = "[" + deep + "," + deep + "]";
        assertThat(whole(twice)).isEqualTo(twice);
    }

    /** Stored runs hold digests of this form. */
    @Test
    void aDigestIsThatOfTheTextWithSortedKeys() {
        String written = "{\"😀\":1,\"\\uff5e\":2,\"b\":1,\"a\":[1e2,\"\\u00e9\\n\"],\"b\":2.50,\"ab\":null}";
        assertThat(whole(written)).isEqualTo("{\"a\":[100,\"é\\n\"],\"ab\":null,\"b\":2.5,\"～\":2,\"😀\":1}");
        assertThat(ValueText.digest("\"f\"", Json.parse(written)))
                .contains("1623d5cec3e948c87126e8327783e039c33628c677e215f0f31066ab10cf0fea");
    }

    @Test
    void hugeNumbersAreNotWrittenOutWithoutEnd() {
        Json huge = Json.parse("[" + "1e999,".repeat(500_000) + "1]");
        assertThat(ValueText.digest("", huge)).isEmpty();
        assertThat(ValueText.at(huge, new Reference(null, false, List.of())))
                .isInstanceOf(ValueText.Lookup.Missing.class);
    }
}
