"""Measures how well `import logs` finds personal data and secrets, on model-labelled texts.

What must go stands in «». All the rest must stay. Every other text is held out:
mend the rules only by the others. The set is small, and has the same author as the rules.
"""

from misroute.importers.logs.standins import StandIns

TEXTS = """\
Mail the invoice to «maria.k+shop@fastmail.fm», order 88231907.
I'm «J.O'Neil@corp.co.uk» and I want 3 seats on 2026-03-14.
Call me on «(312) 744-5000» after 17:30.
You can reach my wife at «646.321.9087», she ordered on 03/04/2025.
My number is «+44 7911 123456», postcode SW1A 1AA.
Text «+61 412 345 678» when parcel 33XYZ9912345 ships.
Where is order 4158675309?
Order #2125557788 was charged $1,299.00 twice.
phone: «4158675309», zip 94107-1234
my cell is «7735550188» and the ticket is 7735551234
Charge «4539 1488 0343 6467» exp 12/27
Use my Amex «3714 496353 98431» for the 250.00 deposit.
Tracking number 4539148803436467 hasn't moved.
The order id is 5425233430109903, placed at 1735689600.
Pay with «5425233430109903» please
card «6011-0009-9013-9424» was declined with code 51
Ruf mich an: «0151 23456789». Bestellnummer 0301234567.
Meine Handynummer ist «0176/98765432», Rechnung 2024-004512.
Appelez-moi au «06 12 34 56 78» pour la commande 0612345679.
Mon numéro est le «01.42.68.53.00», livraison le 12.03.2025.
Mi teléfono es «612 345 678» y el pedido 912345678.
Meu celular é «(11) 91234-5678», CEP 01310-100.
電話は «０９０－１２３４－５６７８» です。注文番号 １２３４５６７８９０
カード番号 «４５３９１４８８０３４３６４６７» で 5000円 払います
我的手机号是«13812345678»，订单号 202503141234567
请发到«wang.li@qq.com»谢谢，运单 75312345678901
Server 192.168.100.200 runs 10.15.7 since 2025-01-02T03:04:05Z.
Request 550e8400-e29b-41d4-a716-446655440000 took 1234567890 ns on 172.16.254.101.
IBAN DE89 3704 0044 0532 0130 00, amount 1 234 567,89
USPS 9400 1118 9922 3197 4284 90 and UPS 1Z999AA10123456784
Install left-pad@1.3.0 and use logo@2x.png
ISBN 978-0-306-40615-7 costs 39.99, at 37.774929, -122.419416
Amazon order 112-4455667-1234567 is late
Part 415-867-5309 is out of stock, SKU 0123 456 789
Мой телефон «8 916 123-45-67», заказ 9161234568
WhatsApp me: «+91 98765 43210» or «+919812345678»
my key is «sk-proj-Zx81kQm2Lp0aVb7nRt5yWc3d» and it gives 401
Why does «ghp_a1B2c3D4e5F6g7H8i9J0» fail on PR 4412?
curl -H 'Authorization: Bearer «9f8e7d6c5b4a39281706»' gives 403
postgres://app:«s3cr3t-pw»@localhost/shop is down
password: «Tr0ub4dor&3» does not work since 14:00
My password is «hunter2», user id 99812
I forgot my password and the reset link expired after 24 hours
The token limit is 128000 and the key result is Q3-2025
Open https://files.test/a.pdf?sig=«Qm9vYmFyMTIzNDU2Nzg5MA%3D%3D» now
export SERVICE_TOKEN=«d41d8cd98f00b204e9800998ecf8427e» then retry commit 9fceb02d0ae598e95dc9
Passwort: «Sommer2024!» geht nicht
Here's the API key for staging: «Ab3dE6gH9jK2mN5pQ8sT1vW4»
It's «415 867 5309», thanks
Sure, «2024567041» is the best way to get hold of me
""".splitlines()


def measure(texts: list[str]) -> str:
    found = missed = harmed = 0
    for labelled in texts:
        messages = [{"role": "user", "content": labelled.replace("«", "").replace("»", "")}]
        stand_ins = StandIns()
        stand_ins.read(messages)
        result = stand_ins.messages(messages)[0]["content"]
        for position, piece in enumerate(labelled.replace("»", "«").split("«")):
            if position % 2 == 0:
                harmed += piece not in result
            elif piece in result:
                missed += 1
            else:
                found += 1
    return f"recall {found}/{found + missed}, precision {found}/{found + harmed}"


if __name__ == "__main__":
    print("For tuning:", measure(TEXTS[::2]))
    print("Held out:  ", measure(TEXTS[1::2]))
