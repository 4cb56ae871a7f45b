const quoted = (text: string) => JSON.stringify(text);
const words = (text: string) => text.trim().split(/\s+/);
const lines = (text: string) => text.trim().split(/\s*\n\s*/);

/** Each template, with `$` replaced by each value. */
function each(values: string[], templates: string[]): string[] {
  return templates.flatMap((template) => values.map((value) => template.replaceAll('$', () => value)));
}

/** Goes into `spec.task.context.inline`, where any JSON may stand. */
export const INLINE = {
  none: null,
  whole: 3,
  half: 0.5,
  text: 'é😀',
  list: [1, 2.5, 'a', null],
  map: { constructor: 1 },
};

const TEXTS = ['', 'a', 'banana', 'ÀÉ ßİ aZ', 'a😀b😀', '\u0085 a\u00a0\ufeff', 'a,b,,c'].map(quoted);

const URLS = words(`
  https://example.com HTTPS://User:p%40ss@Example.COM:443/a/../b?x=1&x=2&y&z=a+b%21;&=e&w=%zz#top https://[::1]:80/
  http://[::1] /path //host/path ///path ../relative example.com mailto:a@example.com https://a:b/ https://a:b:80/
  https://a.com:/ https://a.com#f https://a.com/#f https://a.com?q#f https://a.com/é%20|?é=%C3%A9 https://a.com/%zz
  https://a.com/a%2Fb https://a.com/a%2fb^ https://good.com@evil.com https://a@b@c/ https://a.com\\@evil.com
  https://a%41.com https://é.com https://%C3%A9.com https://a_b/ http:/one http:// http: :a * ?a http://a/[x]!
  https://0x7f.1/ https://a.com/#%zz git+ssh://git@host:22/repo.git https://[1.2.3.4]/ https://[::g]/ https://[:::]/
  https://[fe80::1%25eth0]:1/ https://[::ffff:1.2.3.4]/ https://a[b]/ https://a]/ https://[::1]x/
`).concat('', 'https://a.com/a b', 'https://a b/', ' https://a.com', 'https://a.com/\n');

const ADDRESSES = words(`
  10.1.2.3 0.0.0.0 127.0.0.1 169.254.1.1 224.0.0.5 224.1.0.0 255.255.255.255 010.0.0.1 1.2.3 1.2.3.4. 256.0.0.1 0x7f.0.0.1
  :: ::1 2001:db8::1 2001:DB8:0:0:1:0:0:1 1:0:3:4:5:6:7:8 fe80::1 fe80::1%eth0 ff02::1 ff12::1 ff05::1 ::ffff:1.2.3.4
  ::ffff:102:304 ::1.2.3.4 1:2:3:4:5:6:7::8 1:2:3:4:5:6:7:: 1::2::3 :1 ::: 1: :1::2 1::2: 00001:: 1:2:3:4:5:6:7 1:2:3:4:5:6:7:8: a
`);

const QUANTITIES = words(`
  1 0 -1 +1 500m 1000m 1.0 1. .5 1.5k 1.5Gi 1Gi 1024Gi 1Ti 100Ti 1Pi 7Ei 1E 10E 1e3 1E3 1.5e1 1e-3 100n 0.1n 1K 1ki 1mi one 1.2.3 0m 007
`);

/** Expressions on which JavaScript, cel-js or a careless reading of CEL would differ from Kubernetes. */
export const EXPRESSIONS: Record<string, string[]> = {
  'the request': [
    ...lines(String.raw`
      object.spec.agent.envVars.filter(e, has(e.valueFrom)).map(e, e.valueFrom.secretKeyRef.name)
      object.spec.agent.envVars.all(e, e.value == 'info')
      object.spec.agent.envVars.exists(e, e.valueFrom.secretKeyRef.key == 'token')
      object.spec.agent.envVars.map(e, e.?value.orValue('-'))
      object.spec.agent.envVars[2].name
      object.spec.agent.envVars[?2].name.hasValue()
      object.spec.execution.timeoutSeconds / 7
      has(object.spec.cleanup)
      has(object.spec.cleanup.policy)
      has(object.spec.?cleanup.policy)
      object.spec.?cleanup.policy.orValue('retain')
      object.spec['mode']
      object.metadata.labels.constructor
      object.metadata.labels[?'toString'].hasValue()
      '__proto__' in object.metadata.labels
      object.metadata.labels.all(k, v, k.size() > v.size())
      object.spec.agent.resources.limits.cpu + 1
      quantity(string(object.spec.agent.resources.limits.cpu)).isLessThan(quantity('1500m'))
      namespaceObject.metadata.labels[?'tier'].orValue('')
    `),
    ...each(
      Object.keys(INLINE).map((key) => `object.spec.task.context.inline.${key}`),
      lines(`
        $
        has($)
        has($.a)
        $.?a.hasValue()
        $[?0].hasValue()
        $.a
        $ == null
        $ == 3.0
        $ < 1
        $ + 1
        size($)
        type($) == int
        'constructor' in $
        $.exists(x, x == 1)
        $ || true
        $ && true
      `),
    ),
  ],
  strings: [
    ...each(
      TEXTS,
      lines(`
        $.size()
        $.lowerAscii() + $.upperAscii()
        $.trim()
        $.charAt(1)
        $.substring(1, 3)
        $.substring(4)
        [$.indexOf('b'), $.lastIndexOf('a'), $.indexOf(''), $.lastIndexOf('')]
        $.indexOf('a', 2)
        $.indexOf('', 4)
        $.lastIndexOf('😀', 3)
        $.lastIndexOf('', 4)
        $.lastIndexOf('a', 6)
        $.indexOf('a', -1)
        [$.split(''), $.split('', 2), $.split(','), $.split(',', 2), $.split(',', 0), $.split('a', -1)]
        [$.replace('', '-'), $.replace('', '-', 1), $.replace('', '-', 4), $.replace('a', '&', 2), $.replace('a', '', 0)]
        [$.findAll('a*'), $.findAll(''), $.findAll('.', 2), $.findAll('a', 0), [$.find('[^a]+')]]
        $.matches('^.{4}')
        $ < 'a\\uffff'
        strings.quote($)
        bytes($)
      `),
    ),
    ...lines(String.raw`
      'a'.replace('a', '$&')
      'a\n'.matches('^a$')
      'K'.matches('(?i)\u212a')
      'é'.matches('\\w')
      'é'.matches('^\\pL$')
      'a'.matches('(?=a)')
      'aa'.matches('(a)\\1')
      'ab'.matches('(?<=a)b')
      string(b'\xff')
      string(b'\xef\xbb\xbfa').size()
      b'é😀'
      r'a\\' + r'\d'
      '[?a], // {?b' + "it's"
      dyn([1]).join()
    `),
  ],
  numbers: [
    ...each(
      [
        '',
        ' 1',
        '+1',
        '-0',
        '007',
        '0x1f',
        '0b1',
        '1e3',
        '1.',
        '.5',
        '1_0',
        'inf',
        '-Infinity',
        'NaN',
        '1e999',
        '9223372036854775808',
        'T',
      ].map(quoted),
      ['int($)', 'uint($)', 'string(double($))', 'bool($)'],
    ),
    ...each(
      words(
        '0.0 -0.0 -0.5 1.9 123456.0 1234567.0 1e6 1e21 0.0001 0.00001234 9223372036854775807.0 -9223372036854775808.0 1e19',
      ),
      ['string($)', 'int($)', 'uint($)'],
    ),
    ...lines(`
      -9223372036854775808 / -1
      -9223372036854775808 % -1
      -(-9223372036854775808)
      9223372036854775808
      -7 / 2 + -7 % 2
      dyn(9007199254740993) == 9007199254740992.0
      9223372036854775807 < 9223372036854775808.0
      0.0 / 0.0 < 1.0
      0.0 / 0.0 != 0.0 / 0.0
      1 == 1.0
      1 < 2 == true
      true == (1 < 2)
    `),
  ],
  collections: lines(`
    [[1, 2].sum(), [3, 1].min(), [3, 1].max(), [1, 2, 1].indexOf(1), [1, 2, 1].lastIndexOf(1), [1].indexOf(2)]
    [0.5, 1.0].sum()
    [0.5].filter(x, false).sum()
    string([duration('1s'), duration('1m')].sum())
    [9223372036854775807, 1].sum()
    [dyn(1), dyn(0.5)].sum()
    [dyn(1), dyn(0.5)].min()
    [1].filter(x, false).min()
    ['a'].sum()
    [[1, 1, 2].isSorted(), ['b', 'a'].isSorted(), [].isSorted()]
    ['b', '😀', '\\uffff', 'a'].max()
    [sets.contains([1, 2], [2, 2]), sets.contains([], []), sets.equivalent([1, 1], [1]), sets.intersects([1], [2])]
    sets.contains([[1]], [dyn([1.0])])
    [1, 'a']
    1 in ['a']
    {'constructor': 1, '__proto__': 2}
    {1: 'a'}[dyn(1.0)]
    dyn({1: 'a'})['1']
    [1, 2][dyn(1.0)]
    [1, 2][-1]
    [1, 2].transformMap(i, v, i > 0, v * 2)
    {'a': 1}.transformList(k, v, k + string(v))
    [0, 1].all(i, v, 1 / v == 0)
    [0, 1].existsOne(i, v, 1 / v == 1)
    [[1].first().value(), [1, 2].last().value(), [].first().orValue(0)]
    [?optional.none(), ?optional.of(1), 2]
    {?'a': optional.none(), ?'b': {'c': 1}.?c}
    true ? [?[1][?0]] : []
    optional.of(1).optMap(x, x + 1).value()
    optional.unwrap([optional.of(1), optional.none()])
    optional.of(1).orValue(1 / 0)
    optional.none().value()
    optional.ofNonZeroValue(duration('0s')).hasValue()
    optional.ofNonZeroValue(timestamp('0001-01-01T00:00:00Z')).hasValue()
    [['a']].all(sets, sets.size() == 1)
    [1].all(object, object == 1)
    cel.bind(a, 1, a)
    'a'.reverse()
    b'a'.hex()
  `),
  time: [
    ...each(
      words(`
        2027-03-28T00:59:59.999999999Z 2027-03-28T03:00:00+02:00 1969-12-31T23:59:59.5Z 0001-01-01T00:00:00Z 2028-12-31T23:30:00Z
        2027-02-30T00:00:00Z 2027-01-01T24:00:00Z 2027-01-01T00:00:60Z 2027-01-01 2027-01-01T00:00:00 2027-01-01t00:00:00z
      `).map((text) => `timestamp('${text}')`),
      lines(`
        string($)
        int($)
        [$.getFullYear(), $.getMonth(), $.getDate(), $.getDayOfMonth(), $.getDayOfWeek(), $.getDayOfYear(), $.getMilliseconds()]
        [$.getHours('Europe/Paris'), $.getMinutes('Asia/Kathmandu'), $.getDayOfYear('Pacific/Auckland'), $.getHours('-08:30')]
        string($ - duration('1ns'))
        string($ - timestamp('2027-01-01T00:00:00Z'))
      `),
    ),
    ...each(
      words('0 1 1h30m -1.5h +.5s 1.s 1ns -1ns 1µs 1.001s 90m1ms 1d h 1e3s 2562047h 2562048h').map(
        (text) => `duration('${text}')`,
      ),
      ['string($)', '[int($), $.getHours(), $.getMinutes(), $.getSeconds(), $.getMilliseconds()]'],
    ),
    ...each(words('UTC GMT Etc/GMT+5 europe/paris Europe/PARIS Mars/Olympus 02:00 +0200 PST').map(quoted), [
      'timestamp(0).getHours($)',
    ]),
  ],
  quantities: each(
    QUANTITIES.map(quoted),
    lines(`
      isQuantity($)
      quantity($).isInteger()
      quantity($).asInteger()
      quantity($).add(1).sub(quantity('1k')).isInteger()
      [sign(quantity($)), quantity($).compareTo(quantity('1')), quantity($).sub(1).compareTo(quantity('1499'))]
      quantity($) == quantity('1000')
    `),
  ).concat("quantity('1.5Gi').asApproximateFloat()"),
  URLs: each(
    URLS.map(quoted),
    lines(`
      isURL($)
      [url($).getScheme(), url($).getHost(), url($).getHostname(), url($).getPort(), url($).getEscapedPath()]
      url($).getQuery()
    `),
  ),
  addresses: [
    ...each(
      ADDRESSES.map(quoted),
      lines(`
        isIP($)
        string(ip($)) + string(ip($).family())
        [ip.isCanonical($), ip($).isUnspecified(), ip($).isLoopback(), ip($).isGlobalUnicast(), ip($).isLinkLocalUnicast(), ip($).isLinkLocalMulticast()]
        [cidr('10.0.0.0/8').containsIP($), cidr('::/0').containsIP($)]
      `),
    ),
    ...each(
      words(
        '10.1.2.3/8 10.0.0.0/7 10.2.0.0/16 10.0.0.0/08 10.0.0.0/33 10.0.0.0 2001:db8::1/32 ::ffff:1.2.3.4/120',
      ).map(quoted),
      lines(`
        isCIDR($)
        [string(cidr($)), string(cidr($).masked()), string(cidr($).ip()), string(cidr($).prefixLength())]
        [cidr('10.0.0.0/8').containsCIDR($), cidr($) == cidr($).masked()]
      `),
    ),
  ],
};
