import java.io.*;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.*;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapred.*;
import org.apache.hadoop.mapred.lib.*;
import org.apache.hadoop.mapreduce.lib.aggregate.*;

/** Puts questions to Hadoop's classes. A line is a verb and its arguments, each in hexadecimal. */
public class Oracle {
  static final HexFormat HEX = HexFormat.of();

  public static void main(String[] args) throws Exception {
    File scratch = new File(args[0], "input.txt");
    BufferedReader questions = new BufferedReader(new InputStreamReader(System.in));
    for (String line; (line = questions.readLine()) != null; ) {
      List<byte[]> words = Arrays.stream(line.split(" ", -1)).map(HEX::parseHex).toList();
      List<byte[]> given = words.subList(1, words.size());
      Object answer =
          switch (text(words.get(0))) {
            case "hash" -> new HashPartitioner<Text, Text>()
                .getPartition(new Text(given.get(1)), null, number(given.get(0)));
            case "partition" -> partition(given);
            case "compare" -> compare(given);
            case "aggregate" -> aggregate(given);
            default -> read(given, scratch);
          };
      System.out.println(HEX.formatHex(answer.toString().getBytes(StandardCharsets.UTF_8)));
    }
  }

  static JobConf keyFields(String setting, List<byte[]> given) {
    JobConf conf = new JobConf(false);
    conf.set(setting, text(given.get(0)));
    conf.set("mapreduce.map.output.key.field.separator", text(given.get(1)));
    return conf;
  }

  static int partition(List<byte[]> given) {
    var partitioner = new KeyFieldBasedPartitioner<Text, Text>();
    partitioner.configure(keyFields("mapreduce.partition.keypartitioner.options", given));
    return partitioner.getPartition(new Text(given.get(3)), null, number(given.get(2)));
  }

  /** "?" where each key is said to come before the other, as when both lack a field. */
  static Object compare(List<byte[]> given) throws IOException {
    var comparator = new KeyFieldBasedComparator<Text, Text>();
    comparator.configure(keyFields("mapreduce.partition.keycomparator.options", given));
    byte[] a = serialised(given.get(2));
    byte[] b = serialised(given.get(3));
    int forward = Integer.signum(comparator.compare(a, 0, a.length, b, 0, b.length));
    int backward = Integer.signum(comparator.compare(b, 0, b.length, a, 0, a.length));
    return forward == -backward ? forward : "?";
  }

  @SuppressWarnings({"rawtypes", "unchecked"})
  static String aggregate(List<byte[]> given) {
    ValueAggregator aggregator =
        ValueAggregatorBaseDescriptor.generateValueAggregator(text(given.get(0)), Long.MAX_VALUE);
    for (byte[] value : given.subList(1, given.size())) aggregator.addNextValue(text(value));
    return aggregator.getReport();
  }

  /** Each split of a file for so many maps, with the offset and the bytes of its lines. */
  static String read(List<byte[]> given, File scratch) throws IOException {
    Files.write(scratch.toPath(), given.get(1));
    JobConf conf = new JobConf();
    FileInputFormat.setInputPaths(conf, scratch.getPath());
    TextInputFormat format = new TextInputFormat();
    format.configure(conf);
    StringJoiner answer = new StringJoiner(" ");
    for (InputSplit split : format.getSplits(conf, number(given.get(0)))) {
      answer.add(((FileSplit) split).getStart() + "+" + split.getLength());
      RecordReader<LongWritable, Text> reader = format.getRecordReader(split, conf, Reporter.NULL);
      LongWritable offset = new LongWritable();
      for (Text line = new Text(); reader.next(offset, line); )
        answer.add(offset + ":" + HEX.formatHex(line.copyBytes()));
      reader.close();
    }
    return answer.toString();
  }

  static byte[] serialised(byte[] key) throws IOException {
    var bytes = new ByteArrayOutputStream();
    new Text(key).write(new DataOutputStream(bytes));
    return bytes.toByteArray();
  }

  static String text(byte[] bytes) {
    return new String(bytes, StandardCharsets.UTF_8);
  }

  static int number(byte[] digits) {
    return Integer.parseInt(text(digits));
  }
}
