package dev.slotrun.relay.internal.node;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.JsonNode;
import dev.slotrun.Json;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class ModelAnswersTest {
    @ParameterizedTest
    @ValueSource(
            strings = {
                "%s",
                "```json\n%s\n```",
                "```\r\n%s\r\n```",
                "``` JSON %s```",
                "````json\n%s\n````",
                "~~~\n%s\n~~~"
            })
    void oneFencedValueIsTaken(String form) {
        String value = "[\"```\",1.0]";
        assertThat(Conversation.parse(form.formatted(value))).hasToString(value);
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "Here:\n```json\n1\n```",
                "```json\n1\n```\nDone.",
                "```\n1\n```\n```\n2\n```",
                "```json\n1",
                "```python\n1\n```",
                "```json5\n```",
                "```"
            })
    void anythingMoreOrLessIsRefused(String reply) {
        assertThatThrownBy(() -> Conversation.parse(reply)).hasMessageContaining("must be valid JSON");
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '"', textBlock = """
            {'type':'integer'}|3.0|3
            {'type':['null','integer']}|-1.2e2|-120
            {'type':'integer'}|9223372036854775809.00|9223372036854775809
            {'type':'integer'}|3.5|3.5
            {'type':'integer'}|1e999999999|1E+999999999
            {'type':'number'}|3.0|3.0
            {}|3.0|3.0
            {'enum':[1,3]}|3.0|3
            {'anyOf':[{'type':'integer'},{'type':'number'}]}|3.0|3.0
            {'anyOf':[{'$ref':'#/$defs/n'},{'type':'null'}]}|3.0|3
            {'items':{'$ref':'#'}}|[{'a':[{'n':0.0}]}]|[{'a':[{'n':0}]}]
            {'prefixItems':[{'type':'number'}],'items':{'type':'integer'}}|[1.0,2.0]|[1.0,2]
            """)
    void aWholeNumberIsAnIntegerWhereTheSchemaAsksForOne(String schema, String given, String expected) {
        JsonNode whole = json("{'properties':{'a':%s},'additionalProperties':{'$ref':'#/$defs/n'},".formatted(schema)
                + "'$defs':{'n':{'type':'integer','allOf':[{'$ref':'#/$defs/n'}]}}}");
        assertThat(WholeNumbers.in(json("{'a':%s}".formatted(given)), whole).path("a"))
                .hasToString(expected.replace('\'', '"'));
    }

    private static JsonNode json(String text) {
        return Json.parse(text.replace('\'', '"')).as(JsonNode.class);
    }
}
