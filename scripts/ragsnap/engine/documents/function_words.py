"""The commonest function words of each language. They tell which language a text is in, and BM25 passes over them.

Questions are full of pronouns and auxiliaries that documents lack, so BM25 would take them for rare, telling words.
Words such as "down" and "out" do tell something, and are not listed. Each name is also that of a Snowball stemmer.
"""

_LISTS = {
    "english": """a an the this that these those such and or but if then than as no not at by for from in into of on
        to with i me my we our you your it its they them their there am is are was were be been do does did has have
        had can could should will would how what when where which who why""",
    "arabic": "في من على إلى عن مع أن إن أو ثم لا ما هذا هذه ذلك التي الذي هو هي كان إذا هل كيف متى أين لماذا ماذا",
    "armenian": "եւ է են էր որ այս այդ այն համար հետ կամ բայց եթե չի ես մենք դուք նա ինչ ինչպես երբ որտեղ ինչու",
    "catalan": """el la els les un una i o però si que de del dels a al als en amb per no es és són aquest aquesta
        això jo meu meva hi ha pot puc com què quan on quin quina""",
    "czech": """a i nebo ale že se si je jsou byl být v ve na s z ze do pro k o od po při to tento tato který která
        které není já můj lze jak co kdy kde proč""",
    "danish": """en et den det de og eller men hvis at som af på til fra med for i ikke er var har kan skal vil
        bliver jeg mig min vi du din denne dette hvordan hvad hvornår hvor hvorfor""",
    "dutch": """de het een en of maar als dat die dit deze van voor met op aan in te naar bij om niet is zijn wordt
        worden heeft kan moet ik mijn we je u er hoe wat wanneer waar waarom welke""",
    "finnish": """ja tai mutta jos että kun kuin ei on ovat oli olla se ne tämä nämä joka jotka myös kanssa voi voin
        minä minun me miten kuinka mikä mitä milloin missä miksi""",
    "french": """le la les l un une des du de d et ou mais si que qu qui ce cette ces à au aux en dans sur pour par
        avec ne n pas est sont être a ont peut je j mon ma mes nous vous votre il elle se s comment quoi quand où
        pourquoi quel quelle""",
    "german": """der die das den dem des ein eine einen einem einer und oder aber wenn dass als in im an am auf für
        von vom mit zu zum zur bei nicht ist sind wird werden hat haben kann muss ich mein meine wir sie es sich wie
        was wann wo warum welche""",
    "greek": """ο η το οι τα του της των τον την ένα μια και ή αλλά αν ότι που να θα σε στο στη στην από για με δεν
        είναι μου πώς τι πότε πού γιατί""",
    "hindi": "का की के को में से पर और या कि यह वह इस एक है हैं था थे नहीं लिए मैं मेरा हम आप क्या कैसे कब कहाँ क्यों",
    "hungarian": """a az egy és vagy de ha hogy mint nem is van vannak volt ez ezt azt amely kell lehet csak én
        hogyan mi mit mikor hol miért melyik""",
    "indonesian": """yang dan atau tetapi jika di ke dari untuk dengan pada dalam oleh ini itu tidak adalah akan dapat
        bisa saya kami anda bagaimana apa kapan mana mengapa""",
    "italian": """il lo la i gli le l un una e o ma se che di del della dei delle a al alla da in nel nella su per con
        non è sono essere ha può posso io mio mia si questo questa come cosa quando dove perché quale""",
    "norwegian": """en et ei den det de og eller men hvis at å som av på til fra med for i ikke er var har kan skal
        vil blir jeg meg min vi du din denne dette hvordan hva når hvor hvorfor""",
    "persian": "و در به از با را که این آن یک برای یا اگر است هست بود شود می ها های من ما شما چه چگونه کجا چرا آیا",
    "polish": """i a oraz lub ale jeśli że się w we na z ze do dla o od po przez to ten ta który która które nie jest
        są być może można ja mój jak co kiedy gdzie dlaczego czy""",
    "portuguese": """o a os as um uma e ou mas se que de do da dos das em no na nos ao para por com não é são ser
        está tem pode posso eu meu minha você seu sua este esta como quando onde qual""",
    "romanian": """un o și şi sau dar dacă că să de din la în pe cu pentru prin al ale nu este sunt fi fost are poate
        pot se eu meu acest această care cum ce când unde""",
    "russian": """и а или но если что чтобы в во на с со к по из от для о у за при не это этот который быть был есть
        можно я мне мой мы вы он она они его как когда где почему какой ли""",
    "spanish": """el la los las lo un una y o pero si que de del a al en para por con no es son ser está hay puede
        puedo se yo me mi su sus este esta como cómo qué cuándo dónde cuál""",
    "swedish": """en ett den det de och eller men om att som av på till från med för i inte är var har kan ska blir
        jag mig min vi du din denna detta hur vad när varför vilken""",
    "tamil": "ஒரு மற்றும் அல்லது ஆனால் இந்த அந்த இது அது என்று உள்ள இல்லை வேண்டும் நான் என் உங்கள் என்ன எப்படி எப்போது எங்கே ஏன்",
    "turkish": """bir ve veya ama eğer ile için gibi bu şu o da de ki değil olan olarak daha çok her ben benim biz
        siz mi mı nasıl ne nerede neden hangi""",
}
FUNCTION_WORDS = {language: frozenset(words.casefold().split()) for language, words in _LISTS.items()}
