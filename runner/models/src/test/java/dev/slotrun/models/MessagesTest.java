package dev.slotrun.models;

import static dev.slotrun.models.Provider.ANTHROPIC;
import static dev.slotrun.models.Provider.OPENAI;
import static dev.slotrun.models.Stage.answer;
import static dev.slotrun.models.Stage.chunk;
import static dev.slotrun.models.Stage.deltas;
import static dev.slotrun.models.Stage.events;
import static dev.slotrun.models.Stage.finish;
import static dev.slotrun.models.Stage.json;
import static dev.slotrun.models.Stage.quoted;
import static dev.slotrun.models.Stage.says;
import static dev.slotrun.models.Stage.whole;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowableOfType;

import com.fasterxml.jackson.databind.JsonNode;
import com.sun.net.httpserver.HttpHandler;
import dev.slotrun.Json;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AutoClose;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** What providers send, and what they get back. */
class MessagesTest {
    private static final String LONG = "123456789012345678901234567890";

    @AutoClose
    private final Stage stage = new Stage();

    private Reply reply;

    /** The history of the request that follows this answer, less its first message. */
    private List<JsonNode> sentBack(Provider provider, HttpHandler answer) {
        Chat chat = stage.chat(provider, answer, provider == OPENAI ? says("1") : anthropic("end_turn"));
        reply = chat.say("Go.");
        if (reply.calls().isEmpty()) {
            chat.say("More.");
        } else {
            chat.answer(reply.calls().stream()
                    .map(call -> new Tool.Answer(call, "seen", false))
                    .toList());
        }
        return stage.requests
                .getLast()
                .body()
                .path("messages")
                .valueStream()
                .skip(1)
                .toList();
    }

    private static HttpHandler anthropic(String stop) {
        return answer(200, "{'content':[{'type':'text','text':'1'}],'stop_reason':'%s'}".formatted(stop));
    }

    @Test
    void aWholeMessageGoesBackWithEveryField() {
        String message = """
                {'role':'assistant','content':null,'reasoning_content':'Look it up.','refusal':null,'later':[%s,1.50],
                 'tool_calls':[{'id':'a','type':'function','function':{'name':'look','arguments':'{\\'n\\': 3}'},
                                'extra_content':{'google':{'thought_signature':'c2ln'}}}]}""".formatted(LONG);
        assertThat(sentBack(OPENAI, whole(message, "tool_calls")))
                .containsExactly(json(message), json("{'role':'tool','tool_call_id':'a','content':'seen'}"));
    }

    @Test
    void deepSeeksReasoningAndInterleavedCallsAreJoined() {
        assertThat(sentBack(OPENAI, deltas("""
                {'role':'assistant','content':null,'reasoning_content':''}
                {'role':'assistant','content':null,'reasoning_content':'Look \\ud83d'}
                {'content':null,'reasoning_content':'\\ude00 up.'}
                {'content':'','reasoning_content':null}
                {'tool_calls':[{'index':0,'id':'a','type':'function','function':{'name':'look','arguments':''}}]}
                {'tool_calls':[{'index':1,'id':'b','type':'function','function':{'name':'look','arguments':'{'}}]}
                {'tool_calls':[{'index':0,'id':'','function':{'name':'look','arguments':'{\\'n\\''}}]}
                {'tool_calls':[{'index':1,'id':null,'function':{'name':null,'arguments':'}'}}]}
                {'tool_calls':[{'index':0,'function':{'arguments':':1}'}}]}""")).getFirst()).isEqualTo(json("""
                        {'role':'assistant','content':'','reasoning_content':'Look 😀 up.','tool_calls':[
                         {'id':'a','type':'function','function':{'name':'look','arguments':'{\\'n\\':1}'}},
                         {'id':'b','type':'function','function':{'name':'look','arguments':'{}'}}]}"""));
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            quoteCharacter = '"',
            value = {"'id':'a',|'id':'b',", "'index':0,'id':'a',|'index':0,'id':'b',", "'id':'',|'id':'',"})
    void geminisCallsComeWholeAndKeepTheirSignature(String first, String second) {
        JsonNode calls = sentBack(OPENAI, deltas("""
                {'tool_calls':[{%s'function':{'name':'look','arguments':'{}'},'extra_content':{'google':{'thought_signature':'c2ln'}}}]}
                {'tool_calls':[{%s'function':{'name':'look','arguments':'{}'}}]}""".formatted(first, second)))
                .getFirst()
                .path("tool_calls");
        assertThat(reply.calls()).extracting(Tool.Call::arguments).containsExactly("{}", "{}");
        assertThat(calls.at("/0/extra_content")).isEqualTo(json("{'google':{'thought_signature':'c2ln'}}"));
        assertThat(calls.get(1).has("extra_content")).isFalse();
    }

    @Test
    void openRoutersReasoningDetailsStaySeparateBlocks() {
        assertThat(sentBack(OPENAI, deltas("""
                {'reasoning_details':[{'type':'reasoning.text','text':'a','signature':'','format':'f','index':0}]}
                {'reasoning_details':[{'type':'reasoning.text','text':'b','format':'f','index':0}]}
                {'reasoning_details':[{'type':'reasoning.text','signature':'s','format':'f','index':0}]}
                {'reasoning_details':[{'type':'reasoning.text','text':'c','index':0}]}
                {'reasoning_details':[{'type':'reasoning.encrypted','data':'x','index':0}]}
                {'reasoning_details':[{'type':'reasoning.encrypted','data':'y','index':0}]}
                {'content':'1','reasoning_details':[]}""")).getFirst().path("reasoning_details"))
                .isEqualTo(json("""
                        [{'type':'reasoning.text','text':'ab','signature':'s','format':'f','index':0},
                         {'type':'reasoning.text','text':'c','index':0},
                         {'type':'reasoning.encrypted','data':'x','index':0},
                         {'type':'reasoning.encrypted','data':'y','index':0}]"""));
    }

    @Test
    void mistralsContentIsAListOfParts() {
        String message = """
                {'role':'assistant','content':[{'type':'thinking','thinking':[{'type':'text','text':'Easy.'}]},
                                               {'type':'text','text':'12'}]}""";
        HttpHandler streamed = deltas("""
                {'role':'assistant','content':''}
                {'content':[{'type':'thinking','thinking':[{'type':'text','text':'Ea'}]}]}
                {'content':[{'type':'thinking','thinking':[{'type':'text','text':'sy.'}]}]}
                {'content':'1'}
                {'content':'2'}""");
        for (HttpHandler answer : List.of(whole(message, "stop"), streamed)) {
            assertThat(sentBack(OPENAI, answer).getFirst()).isEqualTo(json(message));
            assertThat(reply.text()).isEqualTo("12");
        }
    }

    @Test
    void callsAreMendedOnlyWhereAServerWouldRefuseThem() {
        List<JsonNode> history = sentBack(OPENAI, whole("""
                {'tool_calls':[{'function':{'name':'look','arguments':{'n':%s}}},
                               {'id':'a','function':{'name':'look','arguments':'{\\'n\\': 3'}},
                               {'id':'a','function':{'name':'look','arguments':'[1]'}},
                               {'id':null,'function':{'name':'look'}}]}""".formatted(LONG), "tool_calls"));
        String exact = quoted("{'n':" + LONG + "}");
        assertThat(reply.calls()).extracting(Tool.Call::arguments).containsExactly(exact, "{\"n\": 3", "[1]", "");
        JsonNode calls = history.getFirst().path("tool_calls");
        assertThat(calls.findValuesAsText("arguments")).containsExactly(exact, "{}", "{}", "{}");
        assertThat(calls.findValuesAsText("type")).hasSize(4).containsOnly("function");
        assertThat(calls.findValuesAsText("id"))
                .doesNotHaveDuplicates()
                .allMatch(id -> id.matches("a|[a-z0-9]{9}"))
                .isEqualTo(history.stream()
                        .skip(1)
                        .map(each -> each.path("tool_call_id").asText())
                        .toList());
    }

    @Test
    void onlyALeadingThinkBlockIsLeftOutOfTheTextAndItStaysInTheHistory() {
        assertThat(sentBack(OPENAI, says(" <think>0?</think>\\n1"))
                        .getFirst()
                        .path("content")
                        .asText())
                .isEqualTo(" <think>0?</think>\n1");
        assertThat(reply.text()).isEqualTo("1");
        for (String text : List.of("a <think>b</think>", "<think>1")) {
            assertThat(stage.chat(OPENAI, says(text)).say("Go.").text()).isEqualTo(text);
        }
    }

    @Test
    void anEmptyMessageIsNotSentBack() {
        assertThat(sentBack(OPENAI, says(" "))).containsExactly(json("{'role':'user','content':'More.'}"));
    }

    @Test
    void anthropicsBlocksGoBackInOrderWithTheirSignaturesAndDigits() {
        String content = """
                [{'type':'thinking','thinking':'One.','signature':'s1'},{'type':'redacted_thinking','data':'x'},
                 {'type':'text','text':'So','citations':[{'cited_text':'c'}]},{'type':'thinking','thinking':'','signature':'s2'},
                 {'type':'tool_use','id':'a','name':'look','input':{'n':%s,'x':0.10000000000000000001},'caller':{'type':'direct'}}]""".formatted(LONG);
        HttpHandler streamed = events("""
                {'type':'message_start','message':{'content':[],'stop_reason':null,'usage':{'input_tokens':5,'cache_read_input_tokens':20,'cache_creation_input_tokens':100,'output_tokens':1}}}
                {'type':'content_block_start','index':0,'content_block':{'type':'thinking','thinking':'','signature':''}}
                {'type':'content_block_delta','index':0,'delta':{'type':'thinking_delta','thinking':'On'}}
                {'type':'ping'}
                {'type':'content_block_delta','index':0,'delta':{'type':'thinking_delta','thinking':'e.'}}
                {'type':'content_block_delta','index':0,'delta':{'type':'signature_delta','signature':'s1'}}
                {'type':'content_block_stop','index':0}
                {'type':'content_block_start','index':1,'content_block':{'type':'redacted_thinking','data':'x'}}
                {'type':'content_block_start','index':2,'content_block':{'type':'text','text':'','citations':null}}
                {'type':'content_block_delta','index':2,'delta':{'type':'citations_delta','citation':{'cited_text':'c'}}}
                {'type':'content_block_delta','index':2,'delta':{'type':'text_delta','text':'So'}}
                {'type':'content_block_start','index':3,'content_block':{'type':'thinking','thinking':''}}
                {'type':'content_block_delta','index':3,'delta':{'type':'signature_delta','signature':'s2'}}
                {'type':'content_block_start','index':4,'content_block':{'type':'text','text':''}}
                {'type':'content_block_start','index':5,'content_block':{'type':'tool_use','id':'a','name':'look','input':{},'caller':{'type':'direct'}}}
                {'type':'content_block_delta','index':5,'delta':{'type':'input_json_delta','partial_json':'{\\'n\\':%s,'}}
                {'type':'content_block_delta','index':5,'delta':{'type':'input_json_delta','partial_json':'\\'x\\':0.10000000000000000001}'}}
                {'type':'message_delta','delta':{'stop_reason':'tool_use'},'usage':{'input_tokens':null,'output_tokens':9}}
                {'type':'message_stop'}""".formatted(LONG).split("\n"));
        for (HttpHandler answer :
                List.of(answer(200, "{'content':%s,'stop_reason':'tool_use'}".formatted(content)), streamed)) {
            assertThat(sentBack(ANTHROPIC, answer))
                    .containsExactly(json("{'role':'assistant','content':%s}".formatted(content)), json("""
                            {'role':'user','content':[
                             {'type':'tool_result','tool_use_id':'a','content':'seen','is_error':false}]}"""));
            assertThat(reply.text()).isEqualTo("So");
            assertThat(reply.calls())
                    .containsExactly(
                            new Tool.Call("a", "look", quoted("{'n':%s,'x':0.10000000000000000001}".formatted(LONG))));
        }
        assertThat(stage.spent).containsExactly(new Tokens(125, 20, 9));
    }

    @Test
    void anthropicsBrokenOrEmptyInputGoesBackAsAnEmptyObject() {
        JsonNode message = sentBack(ANTHROPIC, events("""
                {'type':'content_block_start','index':0,'content_block':{'type':'tool_use','id':'a','name':'look','input':{}}}
                {'type':'content_block_delta','index':0,'delta':{'type':'input_json_delta','partial_json':'{\\'n\\': 3'}}
                {'type':'content_block_start','index':1,'content_block':{'type':'tool_use','id':'b','name':'look','input':{}}}
                {'type':'content_block_delta','index':1,'delta':{'type':'input_json_delta','partial_json':''}}
                {'type':'message_delta','delta':{'stop_reason':'tool_use'}}""".split("\n"))).getFirst();
        assertThat(reply.calls()).extracting(Tool.Call::arguments).containsExactly("{\"n\": 3", "{}");
        assertThat(message.findValues("input")).containsExactly(json("{}"), json("{}"));
        assertThat(message.findValues("partial_json")).isEmpty();
    }

    @ParameterizedTest
    @CsvSource({
        "length,REJECTED,1",
        "max_tokens,REJECTED,1",
        "model_length,REJECTED,1",
        "pause_turn,REJECTED,1",
        "model_context_window_exceeded,REJECTED,1",
        "schema_enforcement_failed,REJECTED,1",
        "content_filter,PERMANENT,1",
        "refusal,PERMANENT,1",
        "error,FAILED,3",
        "abort,FAILED,3",
        "insufficient_system_resource,FAILED,3",
        "'',FAILED,3",
        "a_new_reason,FAILED,1"
    })
    void aReplyThatDidNotFinishIsNeverPassedOn(String reason, ModelException.Kind kind, int tries) {
        Map<HttpHandler, Provider> answers = Map.of(
                whole("{'content':'12'}", reason), OPENAI,
                events(chunk("{'content':'12'}"), finish(reason), "[DONE]"), OPENAI,
                anthropic(reason), ANTHROPIC);
        answers.forEach((answer, provider) -> {
            var failed = catchThrowableOfType(
                    ModelException.class, () -> stage.chat(provider, answer).say("Go."));
            assertThat(failed).hasMessageContaining(reason.isEmpty() ? "no finish reason" : reason);
            assertThat(failed.kind()).isEqualTo(kind);
        });
        assertThat(stage.requests).hasSize(3 * tries);
    }

    @ParameterizedTest
    @CsvSource({"stop,length", "length,stop"})
    void aGatewaysOwnStopDoesNotHideThatAReplyWasCutOff(String first, String last) {
        Chat chat = stage.chat(OPENAI, events(chunk("{'content':'12'}"), finish(first), finish(last), "[DONE]"));
        assertThat(catchThrowableOfType(ModelException.class, () -> chat.say("Go.")))
                .hasMessageContaining("cut off (length)");
    }

    @Test
    void aRefusalIsQuoted() {
        Chat chat = stage.chat(OPENAI, deltas("{'refusal':'I will'}\n{'refusal':' not.'}"));
        assertThat(catchThrowableOfType(ModelException.class, () -> chat.say("Go.")))
                .hasMessageContaining("declined to answer (I will not.)");
    }

    @Test
    void tokensAreCountedForRepliesOfNoUseTooAndIncludeReasoning() {
        String usage = "{'choices':[],'usage':{'prompt_tokens':10,'completion_tokens':2,'total_tokens':%d,"
                + "'prompt_tokens_details':{'cached_tokens':4}}}";
        stage.chat(
                        OPENAI,
                        events(finish("abort"), usage.formatted(12)),
                        events(chunk("{'content':'1'}"), finish("STOP"), usage.formatted(50), "[DONE]"))
                .say("Go.");
        assertThat(stage.spent).containsExactly(new Tokens(10, 4, 2), new Tokens(10, 4, 40));
    }

    @Test
    void anEffortJoinsTheRestOfAnOutputConfig() {
        stage.chat(ANTHROPIC, anthropic("end_turn"));
        var options = Map.of("reasoning_effort", Json.of("low"), "output_config", Json.of(json("{'format':{}}")));
        new Models(stage.environment)
                .open(new Model(ANTHROPIC, "m", options), "", List.of(), stage)
                .say("Go.");
        assertThat(stage.requests.getFirst().body().path("output_config"))
                .isEqualTo(json("{'format':{},'effort':'low'}"));
    }

    @Test
    void optionsAreFieldsOfTheRequest() {
        stage.chat(ANTHROPIC, anthropic("stop_sequence"));
        var options = Map.of("reasoning_effort", Json.parse("\"low\""), "seed", Json.parse(LONG));
        new Models(stage.environment)
                .open(new Model(ANTHROPIC, "m", options), "Be brief.", List.of(), stage)
                .say("Go.");
        assertThat(stage.requests.getFirst().body()).isEqualTo(json("""
                {'model':'m','max_tokens':8192,'stream':true,'system':'Be brief.','seed':%s,
                 'output_config':{'effort':'low'},'messages':[{'role':'user','content':'Go.'}]}""".formatted(LONG)));
    }
}
